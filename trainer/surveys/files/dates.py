"""The times in a table, in whichever order of day and month it writes them."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from dateutil import parser

from stream_app.errors import InputError
from trainer.surveys.files.options import DateOrder
from trainer.surveys.files.rows import Origin
from trainer.surveys.files.signals import number

MONTHS = 12
MAX_TIME_LENGTH = 80
"""Characters. JavaScript's dates, which spell out their zone, are the longest."""
_NO_DATE = datetime(1970, 1, 1)  # noqa: DTZ001
"""For a time of day alone, which then counts as no time."""
_HAS_ONE_ORDER = re.compile(r"\d{4}-\d\d-\d\d|\d+(\.\d*)?$")
"""An ISO 8601 date, or a number."""
_YEAR_LAST = re.compile(r"(?<![\d:])(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d\d|\d{4})(?!\d)")
# dateutil reads "GMT+2" as POSIX does, as two hours behind.
_BESIDE_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-])|\(.*\)$")
_ORDERS = {DateOrder.DMY: "day", DateOrder.MDY: "month", DateOrder.YMD: "year"}


class Dates:
    """`learn` from each time, and `read` none while the order is in doubt."""

    def __init__(self, order: DateOrder | None, origin: Origin) -> None:
        self._order, self._origin = order, origin
        self._settled_by = "--date-order"
        self._ambiguous: tuple[int, str] | None = None

    @property
    def is_in_doubt(self) -> bool:
        return bool(self._ambiguous and not self._order)

    def learn(self, text: str, line: int) -> None:
        if self._order is DateOrder.YMD or _HAS_ONE_ORDER.match(text):
            return
        if not (date := _YEAR_LAST.search(text)):
            return
        first, second = int(date[1]), int(date[3])
        if second > MONTHS >= first:
            order = DateOrder.MDY
        # No country writes the month first with dots.
        elif first > MONTHS >= second or (date[2] == "." and not self._order):
            order = DateOrder.DMY
        else:
            if first != second:
                self._ambiguous = self._ambiguous or (line, date[0])
            return
        if self._order is None:
            self._order, self._settled_by = order, f"{self._origin.row_word} {line}"
            self._origin.warn(f"Its dates have the {_ORDERS[order]} first, as {date[0]} shows.")
        elif order is not self._order:
            raise InputError(
                f"{self._origin.at(line)}, has the {_ORDERS[order]} first in {date[0]}, and"
                f" {self._settled_by} the {_ORDERS[self._order]}: write all its dates one way."
            )

    def require_order(self) -> None:
        if self._ambiguous and not self._order:
            line, date = self._ambiguous
            raise InputError(
                f"{self._origin.at(line)}, has the date {date}, and nothing shows whether the day"
                " or the month comes first: pass --date-order dmy or --date-order mdy."
            )

    def read(self, text: str) -> float | datetime | None:
        """None for what is no time. Spreadsheets write no offset, and UTC is then taken."""
        # Most times that are no number have a colon, which is quicker to find than that.
        if ":" not in text and isinstance(time := number(text), float):
            return time
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            if (written := self._as_people_write(text)) is None:
                return None
            moment = written
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def _as_people_write(self, text: str) -> datetime | None:
        order = self._order if _YEAR_LAST.search(text) else None
        with suppress(ValueError, OverflowError):
            moment: datetime = parser.parse(
                _BESIDE_OFFSET.sub("", text[:MAX_TIME_LENGTH]),
                default=_NO_DATE,
                dayfirst=order is DateOrder.DMY,
                yearfirst=order is DateOrder.YMD,
                tzinfos=_offset_s,
            )
            return moment
        return None


def _offset_s(name: str | None, offset_s: int | None) -> int | None:
    """A name such as IST stands for several zones, so it is no time that can be read."""
    if name and offset_s is None:
        raise ValueError(name)
    return offset_s
