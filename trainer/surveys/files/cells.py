"""The cells of a table's rows, as people and spreadsheets write them."""

import re

from stream_app.errors import InputError
from stream_app.text import some_of
from trainer.surveys.files.columns import HEADERS_SHOWN
from trainer.surveys.files.floors import floor_number
from trainer.surveys.files.rows import Origin
from trainer.surveys.files.sheets import Sheet
from trainer.surveys.files.signals import number
from trainer.surveys.files.sparse_cells import Cells

_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_ROUNDED_BY_SPREADSHEET = re.compile(r"\d[.,]\d{1,5}E\+\d\d")


class CellReader:
    def __init__(self, sheet: Sheet, origin: Origin) -> None:
        self._width, self._has_decimal_commas = len(sheet.header), sheet.has_decimal_commas
        self._origin = origin
        self._named_floors: dict[str, int] = {}

    def misfit(self, cells: Cells) -> str | None:
        """What is wrong with a row that does not fit under the header."""
        width = self._width
        if cells.width == width or (cells.width > width and not any(cells.in_full()[width:])):
            return None
        return f"the row has {cells.width} cells, and the header {width}"

    def number(self, text: str) -> float | str:
        """Text that is no number, or may have a thousands separator, stays text."""
        is_ambiguous = (
            "," in text and not self._has_decimal_commas and _MAYBE_THOUSANDS.fullmatch(text)
        )
        return text if is_ambiguous else number(text)

    def plain_number(self, line: int, role: str, text: str) -> float:
        if isinstance(value := self.number(text), str):
            raise InputError(
                f"{self._origin.at(line)}, has {text[:40]!r} for its {role}: write a plain number,"
                " with no unit or thousands separator."
            )
        return value

    def floor(self, line: int, text: str) -> float:
        if isinstance(floor := self.number(text), float):
            return floor
        if (named := floor_number(text)) is None:
            raise InputError(
                f"{self._origin.at(line)}, has the floor {text[:40]!r}: give it a number, or a name"
                " such as B1, G or 2F."
            )
        self._named_floors[text] = named
        return named

    def warn_of_named_floors(self) -> None:
        if floors := [f"{name} as {floor}" for name, floor in self._named_floors.items()]:
            self._origin.warn(f"Taking floor {some_of(floors, HEADERS_SHOWN)}.")

    def whole(self, line: int, role: str, text: str) -> str:
        """A spreadsheet shortens a long number, so that different ones become the same."""
        if "E+" in text and _ROUNDED_BY_SPREADSHEET.fullmatch(text):
            raise InputError(
                f"{self._origin.at(line)}, has the {role} {text}, whose last digits a"
                " spreadsheet has dropped: use the file as it was before, or save that column as"
                " text."
            )
        return text
