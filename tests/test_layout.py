"""What import-linter cannot check about how the code is laid out."""

import ast
import subprocess
import sys
from collections import Counter

import pytest

from tests.support import ROOT

PACKAGES = ("schemas", "stream_app", "trainer", "wayfix")


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("schemas", {"numpy", "torch"}),
        ("wayfix.cli", {"numpy", "torch"}),
        ("trainer.surveys.files.scan_file", {"typer", "torch", "scipy"}),
        ("wayfix.api.server, wayfix.status.advice", {"torch", "faust", "numba"}),
        (
            "trainer.releases.swaps, trainer.releases.backup, trainer.healing.files",
            {"torch", "sklearn"},
        ),
        ("stream_app.service.pipeline", {"aiokafka", "faust"}),
        (
            "wayfix.cli, stream_app.service.worker.app",
            # Numba imports SciPy itself, but none of the parts that training uses.
            {"pandas", "pyarrow", "sklearn", "matplotlib", "scipy.sparse", "scipy.spatial"},
        ),
    ],
)
def test_imports_stay_light(module, heavy):
    program = f"import sys, {module}; print(*sys.modules)"
    assert not heavy & set(
        subprocess.check_output([sys.executable, "-c", program], text=True).split()
    )


def test_each_class_name_has_one_meaning():
    names = Counter(
        node.name.lstrip("_")
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef)
    )
    assert names["Engine"] == 1
    assert [name for name, count in names.items() if count > 1] == []
