"""`wayfix serve`, with an engine that fails on a poisoned scan, or while a file exists."""

from pathlib import Path

from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.readings import Readings
from wayfix.cli import main

POISON_DBM = -1
SHORT_OF_MEMORY = "short-of-memory"
FITS_IN_MEMORY = 64

_locate = Engine.locate


def locate(engine: Engine, readings: Readings, **options: bool) -> Fixes:
    if (readings.dbm == POISON_DBM).any():
        raise ArithmeticError
    if len(readings) > FITS_IN_MEMORY and Path(SHORT_OF_MEMORY).exists():
        raise MemoryError
    return _locate(engine, readings, **options)


if __name__ == "__main__":
    Engine.locate = locate
    main()
