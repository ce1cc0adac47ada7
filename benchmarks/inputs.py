"""Reading a survey ten times the usual size, and refusing input that is past a limit."""

import gzip
import json
import resource
import tempfile
import time
from pathlib import Path

from benchmarks.common import SURVEYS, hardware, one_core_each, print_table, survey_folder
from schemas import Scan
from stream_app.errors import InputError
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.loading import read_survey

MEMORY_CAP_MB = 200
"""Beyond what the process has mapped once it has started."""
PAST_A_LIMIT = {
    "A record of 100 MB": ("jsonl", lambda: b'{"meta": "%s"}' % (b"x" * 100_000_000)),
    "20,000 readings": (
        "jsonl",
        lambda: json.dumps(
            {"device_id": "a", "wifi": dict.fromkeys(range(20_000), -50)}, separators=",:"
        ).encode(),
    ),
    "An id of 200,000 characters": (
        "jsonl",
        lambda: json.dumps({"device_id": "a" * 200_000, "wifi": {}}).encode(),
    ),
    "Nesting 100,000 deep": ("jsonl", lambda: b"[" * 100_000),
    "An uplink of 20,000 readings, 190 levels deep": (
        "jsonl",
        lambda: (
            b'{"deviceInfo": {"devEui": "1"}, "object": %b}'
            % (b"[" * 190 + b",".join([b'{"mac":"a"}'] * 20_000) + b"]" * 190)
        ),
    ),
    "A table's line of 100 MB": ("csv", lambda: b"x" * 100_000_000),
    "A million columns": ("csv", lambda: b"x,y" + b",a" * 1_000_000),
}


def _memory_mb(field: str) -> float:
    return int(Path("/proc/self/status").read_text().partition(field)[2].split()[1]) / 1000


def load(path: Path) -> list[str]:
    before, started = _memory_mb("VmRSS"), time.process_time()
    scans = len(read_survey(path))
    return [
        f"{scans:,}",
        f"{time.process_time() - started:.1f}",
        f"{_memory_mb('VmHWM') - before:.0f}",
    ]


def refuse(path: Path) -> list[str]:
    cap = int((_memory_mb("VmSize") + MEMORY_CAP_MB) * 1e6)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    started = time.process_time()
    try:
        (why,) = (row.decode(Scan)[0].detail for rows in ScanFile(path).batches() for row in rows)
    except InputError as error:
        why = str(error).replace(str(path), "The file")
    return [f"{time.process_time() - started:.3f}", why]


def main() -> None:
    packed = (survey_folder("ujiindoorloc") / SURVEYS["ujiindoorloc"][0]).read_bytes()
    header, _, rows = gzip.decompress(packed).partition(b"\n")
    with tempfile.TemporaryDirectory() as scratch:
        calls = []
        for times in 1, 10:
            calls.append((load, Path(scratch, f"{times}.csv")))
            calls[-1][1].write_bytes(header + b"\n" + rows * times)
        for number, (suffix, content) in enumerate(PAST_A_LIMIT.values()):
            calls.append((refuse, Path(scratch, f"bad-{number}.{suffix}")))
            calls[-1][1].write_bytes(content())
        usual, tenfold, *refusals = one_core_each(calls)
    print(hardware())
    print_table(
        "Reading a survey", ["Scans", "CPU seconds", "Peak memory added (MB)"], [usual, tenfold]
    )
    rows = [[name, *refusal] for name, refusal in zip(PAST_A_LIMIT, refusals, strict=True)]
    print_table(
        f"Refusals, with {MEMORY_CAP_MB} MB to spare", ["Input", "CPU seconds", "Message"], rows
    )


if __name__ == "__main__":
    main()
