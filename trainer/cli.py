"""`wayfix-trainer`: the commands that make models and manage versions."""

from trainer.commands import backups, console, drift, labels, models, surveys, versions

COMMANDS = surveys.app, models.app, versions.app, backups.app, labels.app, drift.app

app = console.new_app("Train Wayfix's models and manage their versions.")
for commands in COMMANDS:
    app.add_typer(commands)


def main() -> None:
    console.run(app)
