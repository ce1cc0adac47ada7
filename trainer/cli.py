"""`wayfix-trainer`: the commands that make models and manage versions."""

from trainer.commands import backups, console, drift, labels, models, retraining, surveys, versions

COMMANDS = [one.app for one in (surveys, models, versions, backups, labels, retraining, drift)]

app = console.new_app("Train Wayfix's models and manage their versions.")
for commands in COMMANDS:
    app.add_typer(commands)


def main() -> None:
    console.run(app)
