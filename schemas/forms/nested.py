"""Looking into another system's event, any part of which may be absent or of another type."""

from schemas.forms.readings import Fields


def value_at(part: object, *path: str) -> object:
    for key in path:
        part = part.get(key) if isinstance(part, dict) else None
    return part


def objects_at(part: object, *path: str) -> list[Fields]:
    items = value_at(part, *path)
    return [one for one in items if isinstance(one, dict)] if isinstance(items, list) else []
