"""A Faust app as its manual teaches: take(), the paper's method on the batch, and send()."""

import os
from pathlib import Path

import faust
import torch

from benchmarks.speed.baselines import PaperBaseline
from stream_app.engine.model.files import Model

PREFIX = os.environ["WAYFIX_TOPIC_PREFIX"]

torch.set_num_threads(1)
baseline = PaperBaseline(Model.read(Path(os.environ["PAPER_MODEL"])))
app = faust.App(PREFIX, broker=f"kafka://{os.environ['WAYFIX_KAFKA']}", web_enabled=False)
scans = app.topic(f"{PREFIX}.scans")
positions = app.topic(f"{PREFIX}.positions")


@app.agent(scans)
async def locate(stream: faust.Stream) -> None:
    async for batch in stream.take(1024, within=0.1):
        cells, xy = baseline.locate(baseline.encode([scan["wifi"] for scan in batch]))
        for scan, cell, (x, y) in zip(batch, cells.tolist(), xy.tolist(), strict=True):
            building, floor = baseline.manifest.cells[cell]
            position = {name: scan[name] for name in ("device_id", "scan_id", "time")}
            position |= {"building": building, "floor": floor, "x": x, "y": y}
            await positions.send(key=scan["device_id"].encode(), value=position)


if __name__ == "__main__":
    app.main()
