"""`wayfix-trainer`: the commands that make models and manage versions."""

from trainer.commands import console, labels, models, versions

app = console.new_app("Train Wayfix's models and manage their versions.")
for commands in models, versions, labels:
    app.add_typer(commands.app)


def main() -> None:
    console.run(app)
