"""Why a scan has no fix, in words for whoever sent it."""

from schemas import NoFixReason, Scan
from schemas.addresses import canonical_name
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.queries import QueryBatch
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS


def why_no_fix(
    engine: Engine, batch: QueryBatch, fixes: Fixes, row: int
) -> tuple[NoFixReason, str]:
    if not fixes.heard[row]:
        return NoFixReason.NO_READINGS, _why_nothing_heard(batch.scans[row])
    if fixes.known[row] >= MIN_KNOWN_ACCESS_POINTS:
        return NoFixReason.OUTSIDE_SURVEY, "the scan is like none in the survey"
    readings = batch.readings
    signals, ranges = readings.counts[row], readings.ranges.counts[row] if readings.ranges else 0
    detail = _why_too_few(engine, fixes.known[row], signals, ranges)
    return NoFixReason.TOO_FEW_KNOWN_ACCESS_POINTS, detail


def _why_too_few(engine: Engine, known: int, signals: int, ranges: int) -> str:
    counted = {
        "access points heard": signals * engine.takes_signals,
        "anchors that gave a range": ranges * engine.takes_ranges,
    }
    what = max(counted, key=counted.__getitem__)
    reasons = []
    if heard := counted[what]:
        reasons.append(
            f"the model knows {known} of the {heard} {what}, and needs {MIN_KNOWN_ACCESS_POINTS}"
        )
    if ranges and not engine.takes_ranges:
        reasons.append("the scan has ranges, but the model was trained on signals alone")
    if signals and not engine.takes_signals:
        reasons.append("the scan has signals, but the model was trained on ranges alone")
    return "; ".join(reasons)


def _why_nothing_heard(scan: Scan) -> str:
    signals = scan.signals()
    if not (names := [*signals, *(scan.ranges or ())]):
        return "the scan heard no access point"
    if not any(map(canonical_name, names)):
        return "the scan's readings have no address: each is blank or a placeholder"
    if not signals:
        return "the scan heard no anchor: none of its ranges is a distance in metres"
    return "the scan heard no access point: none of its readings has a signal in dBm"
