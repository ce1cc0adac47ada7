"""`--help`'s list of commands, in sections."""

from enum import StrEnum
from typing import Any

from typer.core import TyperGroup


class Section(StrEnum):
    """In the order in which a new user needs them."""

    START = "Try it"
    SURVEYS = "Surveys and models"
    SERVING = "Serving"
    DEVICES = "Devices"
    VERSIONS = "Versions"
    RETRAINING = "Retraining"
    REFERENCE = "Reference"


class SectionedGroup(TyperGroup):
    """Typer groups commands only in its rich output, which draws boxes round errors too."""

    # Typer has its own copy of Click, whose types are private.
    def format_commands(self, _ctx: Any, formatter: Any) -> None:  # noqa: ANN401
        sections: dict[str, list[tuple[str, str]]] = {section: [] for section in Section}
        width = max(map(len, self.commands))
        for name, command in self.commands.items():
            summary = (command.help or "").partition("\n")[0]
            sections[command.rich_help_panel].append((name.ljust(width), summary))  # type: ignore[attr-defined]
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
