import pytest

from stream_app.errors import InputError
from wayfix.commands.intervals import interval_of


@pytest.mark.parametrize(
    "text", ["1d", "24h", " Daily ", "1 day", "day", "23h 60min", "0.5D12H", "86400s", "24 hours"]
)
def test_a_day_may_be_written_in_many_ways(text):
    assert interval_of(text).total_seconds() == 86_400


@pytest.mark.parametrize("text", ["never", "Never", "off", "0"])
def test_so_may_never(text):
    assert interval_of(text) is None


@pytest.mark.parametrize(
    "text", ["", "24", "-1d", "0s", "1 month", "1,5h", "400d", "1e9d", "9" * 400 + "d", "03:00"]
)
def test_anything_else_is_refused_with_an_example(text):
    with pytest.raises(InputError, match="such as 30m"):
        interval_of(text)
