"""The label of a table's row, from the texts under its x, y, floor, building and zone."""

from collections.abc import Collection

from pydantic import ValidationError

from schemas import Label
from schemas.forms.readings import Fields
from trainer.surveys.files.cells import CellReader

LABEL_FIELDS = ("x", "y", "floor", "building", "zone")
LABELS_REMEMBERED = 4096
"""A survey has many scans at each place, whose label is worked out and checked once."""


class LabelReader:
    def __init__(self, cells: CellReader, roles: Collection[str], *, is_survey: bool) -> None:
        """Only a survey needs its labels, so only there is a bad one an error."""
        self._cells, self._has_floors, self._is_survey = cells, "floor" in roles, is_survey
        self._known: dict[tuple[str | None, ...], Label | Fields] = {}

    def label(self, line: int, given: dict[str, str]) -> Label | Fields:
        """Fields that make no `Label` stay as they are, for the scan's own checks to name."""
        key = tuple(map(given.get, LABEL_FIELDS))
        if (label := self._known.get(key)) is None:
            if len(self._known) >= LABELS_REMEMBERED:
                self._known.clear()
            label = self._known[key] = self._new_label(line, given)
        return label

    def _new_label(self, line: int, given: dict[str, str]) -> Label | Fields:
        texts = {field: given[field] for field in LABEL_FIELDS if field in given}
        xy = {axis: self._coordinate(line, axis, texts[axis]) for axis in "xy" if axis in texts}
        fields = {**texts, **xy, **self._floor(line, texts.get("floor"), has_coordinates=bool(xy))}
        try:
            return Label.model_validate(fields) if self._is_survey else fields
        except ValidationError:
            return fields

    def _coordinate(self, line: int, axis: str, text: str) -> float | str:
        if self._is_survey:
            return self._cells.plain_number(line, f"label.{axis}", text)
        return self._cells.number(text)

    def _floor(self, line: int, text: str | None, *, has_coordinates: bool) -> dict[str, object]:
        if text is None:
            return {"floor": 0} if has_coordinates and not self._has_floors else {}
        cells = self._cells
        return {"floor": cells.floor(line, text) if self._is_survey else cells.number(text)}
