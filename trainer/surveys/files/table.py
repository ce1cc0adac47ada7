"""From a table to scans. A row is a whole scan, one reading of a scan, or a sighting."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from pydantic_core import to_json

from schemas.forms.readings import strongest_wins
from schemas.scan import MAX_RECORD_BYTES
from schemas.times import moment_ms
from stream_app.text import printable
from trainer.surveys.files.cells import CellReader
from trainer.surveys.files.dates import Dates
from trainer.surveys.files.drafts import DraftReader
from trainer.surveys.files.grouping import Draft
from trainer.surveys.files.layout import Layout
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.files.row_labels import LabelReader
from trainer.surveys.files.rows import DEVICE_OF_LINE, Origin, Row, as_json
from trainer.surveys.files.shapes import RowKind
from trainer.surveys.files.sheets import Sheet
from trainer.surveys.files.signals import number

SCAN_FIELDS = ("device_id", "site", "scan_id", "device_type")
UNNAMED_TAG = "tag"
"""The device of sightings that name none, which must have one to be merged."""
SAMPLE_CELLS = 1_000_000
"""The top of a table, from which its signals' columns and its 'not heard' are told."""
SIGNAL_BYTES = 26
"""The longest number in JSON, with its colon and comma."""
NO_DATES = (
    "Some of its times are no dates, so those scans have no time. If they are a spreadsheet's day"
    " numbers, format them as dates."
)


class Table:
    def __init__(
        self, sheet: Sheet, options: ReadOptions, origin: Origin, *, is_survey: bool
    ) -> None:
        self._header, self._origin = sheet.header, origin
        self._cells = CellReader(sheet, origin)
        sample = deque(islice(sheet.rows, 1 + SAMPLE_CELLS // len(sheet.header)))
        self._rows = chain((sample.popleft() for _ in range(len(sample))), sheet.rows)
        fitting = [
            cells for _, cells in sample if not (self._cells.misfit(cells) or cells.is_blank)
        ]
        self.layout = Layout(sheet.header, fitting, options, origin, is_survey=is_survey)
        self._roles = self.layout.roles
        self._dates = Dates(options.date_order, origin)
        self._labels = LabelReader(self._cells, self._roles, is_survey=is_survey)
        self._has_sightings = self.layout.kind is RowKind.SIGHTING
        self._scan_fields = [field for field in SCAN_FIELDS if field in self._roles]
        longest = max(map(len, map(to_json, self.layout.transmitters.values())), default=0)
        self._most_in_a_short_row = MAX_RECORD_BYTES // (2 * (longest + SIGNAL_BYTES))
        """Readings. A longer row is written out, for the decoder to check a record's size."""

    def rows(self) -> Iterator[Row]:
        # Scans wait while it is in doubt whether their dates have the day or the month first.
        waiting = deque[Draft | Row]()
        reader = DraftReader(self.layout, self._cells, self._dates, self._origin)
        for draft in reader.drafts(self._rows):
            waiting.append(draft)
            while waiting and not self._dates.is_in_doubt:
                yield self._row(waiting.popleft())
        self._dates.require_order()
        self._cells.warn_of_named_floors()

    def _row(self, draft: Draft | Row) -> Row:
        if isinstance(draft, Row):
            return draft
        line, given = draft.line, draft.given
        scan: dict[str, Any] = {"device_id": (DEVICE_OF_LINE % line).decode()}
        for field in self._scan_fields:
            if field in given:
                scan[field] = given[field]
        scan |= self._sighting(given) if self._has_sightings else self._readings(draft)
        if label := self._labels.label(line, given):
            scan["label"] = label
        if self.layout.has_zones_alone and "zone" not in given:
            problem = f"it has nothing under {self._header[self._roles['zone']]!r}"
            return Row(line, as_json(scan), problem)
        if text := given.get("time"):
            scan["time"] = time = self._dates.read(text)
            if time is None:
                problem = (
                    f"the time {text[:40]!r} cannot be read: write it like 2027-01-15 08:00:00, or"
                    f" pass --column ignore={printable(self._header[self._roles['time']])}"
                )
                return Row(line, as_json(scan | {"time": text}), problem)
            if time and not moment_ms(time, None):
                self._origin.warn(NO_DATES)
        is_short = not draft.heard and 0 < len(draft.in_columns) <= self._most_in_a_short_row
        return Row(line, scan if is_short else as_json(scan))

    def _readings(self, draft: Draft) -> dict[str, object]:
        readings: dict[str, object] = {}
        heard = draft.heard and [one for one in draft.heard if one[1] is not None]
        if "age_ms" in self._roles:
            readings["wifi"] = [
                {"mac": name, "rssi": dbm, "age_ms": number(age)} for name, dbm, age, _ in heard
            ]
        elif heard:
            listed = map(itemgetter(0, 1), heard)
            readings["wifi"] = strongest_wins([*draft.in_columns.items(), *listed])
        else:
            readings["wifi"] = draft.in_columns
        if self.layout.ranged:
            ranges = [(name, metres) for name, _, _, metres in draft.heard if metres is not None]
            # Of one anchor's, the last is kept: the shortest, or a text for the checks to name.
            ranges.sort(key=lambda pair: -pair[1] if isinstance(pair[1], float) else math.inf)
            readings["ranges"] = dict(ranges)
        return readings

    def _sighting(self, given: dict[str, str]) -> dict[str, object]:
        return {
            "device_id": given.get("device_id", "" if "device_id" in self._roles else UNNAMED_TAG),
            "receiver": given.get("receiver", ""),
            "rssi": self.layout.signals[given.get("signal", "")],
        }
