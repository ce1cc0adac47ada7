"""Noticing a caller's own module that hides one of Wayfix's packages."""

from importlib.util import find_spec
from pathlib import Path

PACKAGES = "schemas", "stream_app", "trainer"
"""They are installed beside `wayfix`, under names that anyone may use."""


def require_own_packages() -> None:
    home = Path(__file__).resolve().parents[1]
    for name in PACKAGES:
        spec = find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != home / name:
            found = Path(spec.origin)
            path = found.parent if spec.submodule_search_locations else found
            raise ImportError(
                f"{path} hides Wayfix's own package {name!r}, which has the same name: rename it,"
                " or move it into a package of yours.",
                name=name,
                path=str(path),
            )
