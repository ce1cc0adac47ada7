"""`wayfix`: every command, the trainer's included."""

import trainer.cli
from trainer.commands import console
from wayfix.commands import local, reference, services, streaming

app = console.new_app("WiFi scans in, indoor positions out. Start with `wayfix demo`.")
for commands in *trainer.cli.COMMANDS, local.app, services.app, streaming.app, reference.app:
    app.add_typer(commands)


def main() -> None:
    console.run(app)
