"""How often a fixed tag is taken for moved, with each of the library's test spots as a tag."""

from pathlib import Path

import numpy as np
import typer

from benchmarks.common import hardware, print_table, test_files, training_survey
from schemas import LabelledScan
from stream_app.engine.engine import Engine
from stream_app.engine.inputs.queries import Query, QueryBatch
from stream_app.engine.model.files import Model
from stream_app.registry.fixed_tag import FIXED_TAGS, FixedTag
from stream_app.service.fixed_tags import FixedTagMeter
from trainer.surveys.files.options import NO_OPTIONS
from trainer.surveys.files.scan_file import ScanFile
from trainer.training.pipeline import train

MOVES_M = 0, 5, 10, 20
"""How far each tag's named spot is from where it really scans."""


def far_share(engine: Engine, scans: list[LabelledScan], move_m: float, floors: int = 0) -> float:
    """Of the tags, each after its last scan."""
    rng, tags = np.random.default_rng(0), {}
    for scan in scans:
        if scan.device_id not in tags:
            at, turn = scan.label, np.exp(2j * np.pi * rng.random())
            spot = complex(at.x or 0, at.y or 0) + move_m * turn
            cells = engine.manifest.cells
            cell = cells[([one.floor for one in cells].index(at.floor or 0) + floors) % len(cells)]
            tag = FixedTag(device_id=scan.device_id, x=spot.real, y=spot.imag, **cell._asdict())
            tags[scan.device_id] = tag
    meter, named = FixedTagMeter("library"), FIXED_TAGS.dump_json([*tags.values()])
    meter.take(named)
    batch = QueryBatch.of([Query(scan, "", "", None) for scan in scans], engine.access_points)
    meter.observe(engine, batch, engine.locate(batch.readings))
    return float(np.mean([one.is_far for one in meter.take(named).values()]))


def main(model: Path | None = None) -> None:
    """Trains on the first month, unless it is given that model."""
    engine, rows = Engine(Model.read(model) if model else train([training_survey("library")])), []
    for path in test_files("library"):
        batches = ScanFile(path, NO_OPTIONS, LabelledScan).numbered_batches()
        decoded = (one for _, batch in batches for row in batch for one in row.decode(LabelledScan))
        scans = [one for one in decoded if isinstance(one, LabelledScan)]
        for scan in scans:
            scan.device_id = scan.label.model_dump_json()
        shares = [far_share(engine, scans, move_m) for move_m in MOVES_M]
        shares.append(far_share(engine, scans, 0, floors=1))
        tags = len({scan.device_id for scan in scans})
        rows.append([path.name, str(tags), *(f"{share:.1%}" for share in shares)])
    header = ["Scans", "Tags", *(f"{move_m} m" for move_m in MOVES_M), "Other floor"]
    print_table(f"Tags that look moved, on {hardware()}", header, rows)


if __name__ == "__main__":
    typer.run(main)
