"""`wayfix`: every command, the trainer's included."""

import trainer.cli
from trainer.commands import console
from wayfix.commands import devices, fixed_tags, local, reference, scanning, services, streaming

app = console.new_app("WiFi scans in, indoor positions out. Start with `wayfix demo`.")
OWN_COMMANDS = local.app, services.app, streaming.app, devices.app, scanning.app, reference.app
for commands in *trainer.cli.COMMANDS, *OWN_COMMANDS, fixed_tags.app:
    app.add_typer(commands)


def main() -> None:
    console.run(app)
