"""The settings as a Markdown table, made from their definitions."""

from pydantic import SecretStr

from stream_app.settings.fields import Settings, variable_of


def settings_table() -> str:
    lines = ["| Variable | Default | Meaning |", "|---|---|---|"]
    for name, field in Settings.model_fields.items():
        default = None if field.default_factory else field.default
        if isinstance(default, SecretStr):
            default = default.get_secret_value()
        shown = str(default).lower() if isinstance(default, bool) else default
        cells = (
            f"`{variable_of(name)}`",
            "" if default in {None, frozenset()} else f"`{shown}`",
            " ".join(str(field.description).split()),
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
