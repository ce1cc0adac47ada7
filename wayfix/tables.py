"""pandas, Polars and Arrow tables, in and out. They pass through Arrow, as a Parquet file does."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeGuard

import narwhals as nw
import pyarrow as pa

POSITION_COLUMNS = pa.schema(
    {
        **dict.fromkeys(["device_id", "site", "scan_id"], pa.string()),
        "time": pa.timestamp("ms", "UTC"),
        **dict.fromkeys(["status", "building"], pa.string()),
        "floor": pa.int64(),
        **dict.fromkeys(["x", "y", "accuracy_m", "floor_confidence", "lat", "lon"], pa.float64()),
        "zone": pa.string(),
        "zone_confidence": pa.float64(),
        **dict.fromkeys(["reason", "detail", "model"], pa.string()),
    }
)
_AS_EVENTS = POSITION_COLUMNS.set(
    POSITION_COLUMNS.get_field_index("time"), pa.field("time", pa.string())
)


class DataFrame(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...  # noqa: ANN401


def is_table(value: object) -> TypeGuard[DataFrame]:
    """A column of scans has the same interface, and is none."""
    is_column = isinstance(value, pa.ChunkedArray) or nw.dependencies.is_into_series(value)
    return hasattr(value, "__arrow_c_stream__") and not is_column


def to_arrow(table: DataFrame) -> pa.Table:
    if not nw.dependencies.is_pandas_dataframe(table):
        return pa.table(table)
    # A named index is data, such as the time. Any other only numbers the rows.
    named = [name for name in table.index.names if name and name not in table.columns]
    frame = table.reset_index(named) if named else table
    # Signals are floats, and pandas is slow to give each of hundreds of columns by itself.
    is_float = (frame.dtypes == "float64").to_numpy()
    floats = iter(frame.loc[:, is_float].to_numpy().T)
    others = (column for _, column in frame.loc[:, ~is_float].items())
    columns = [
        pa.array(next(floats), from_pandas=True) if one else _pandas_column(next(others))
        for one in is_float
    ]
    return pa.table(columns, names=[*map(str, frame.columns)])


def _pandas_column(column: Any) -> pa.Array:  # noqa: ANN401
    try:
        return pa.array(column)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError):
        # It mixes numbers and text, as a file may, or Arrow has no type for it.
        return pa.array(column.astype("string"))


def batch_of(answers: Iterable[Mapping[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist([*answers], _AS_EVENTS).cast(POSITION_COLUMNS)


def joined_like(given: DataFrame, batches: Iterable[pa.Table]) -> Any:  # noqa: ANN401
    """In the library of the given table."""
    table = pa.concat_tables([POSITION_COLUMNS.empty_table(), *batches])
    if nw.dependencies.is_pandas_dataframe(given):
        frame = table.to_pandas().astype({"floor": "Int64"})
        return frame.set_axis(given.index) if len(frame) == len(given) else frame
    if nw.dependencies.is_polars_dataframe(given):
        return nw.from_arrow(table, backend="polars").to_native()
    return table
