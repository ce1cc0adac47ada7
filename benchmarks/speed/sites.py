"""The sites that are timed, and their models, kept in a work folder between runs."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, cycle
from pathlib import Path

import torch

from benchmarks.common import SURVEYS, survey_folder, test_files
from stream_app.engine.model.files import Model
from stream_app.engine.model.recipe import Recipe
from stream_app.engine.recipes.estimator import Learned
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.loading import read_survey
from trainer.surveys.simulation import FIRST_TIME_S, SimulatedSite, SiteLayout, write_json_lines
from trainer.surveys.survey import Survey
from trainer.training.pipeline import train

DEVICES = 10_000
# A place every 2.5 m with ten scans, and an access point for every five places.
SIMULATED = {
    "simulated-10k": SiteLayout(floors=10, width_m=25, depth_m=25, access_points_per_floor=20),
    "simulated-100k": SiteLayout(floors=10, width_m=100, depth_m=62.5, access_points_per_floor=200),
    "simulated-1m": SiteLayout(floors=10, width_m=250, depth_m=250, access_points_per_floor=2000),
}


@dataclass
class Site:
    name: str
    work: Path
    source: Path = field(default_factory=Path.cwd)
    """The checkout whose worker serves it."""

    @cached_property
    def files(self) -> tuple[Path, Path]:
        """The survey, and the scans to locate."""
        if self.name not in SIMULATED:
            return survey_folder(self.name) / SURVEYS[self.name][0], test_files(self.name)[0]
        survey, walks = (self.work / f"{self.name}-{part}.jsonl" for part in ("survey", "walks"))
        if not walks.exists():
            site = SimulatedSite(SIMULATED[self.name])
            write_json_lines(survey, site.survey(scans_per_place=10))
            write_json_lines(walks, site.walks(devices=2048, scans_each=4))
        return survey, walks

    @cached_property
    def survey(self) -> Survey:
        return read_survey(self.files[0])

    @cached_property
    def test(self) -> Survey:
        return read_survey(self.files[1])

    @cached_property
    def scans(self) -> list[dict]:
        rows = [
            json.loads(row.value) for batch in ScanFile(self.files[1]).batches() for row in batch
        ]
        return [{"device_id": row["device_id"], "wifi": row["wifi"]} for row in rows]

    def traffic(self) -> Iterator[dict]:
        """Its scans without end, from devices that each scan every 2 s, so that all are tracked."""
        for number, scan in enumerate(cycle(self.scans)):
            turn, device = divmod(number, DEVICES)
            yield scan | {"device_id": f"device-{device}", "time": FIRST_TIME_S + 2 * turn}

    def model(self, recipe: Recipe = Recipe.DEFAULT, device: str = "cpu") -> Path:
        folder = self.work / f"{self.name}-{recipe}"
        if not folder.exists():
            survey, started = self.survey, time.perf_counter()
            model = train([survey], recipe, device=device)
            folder.with_suffix(".seconds").write_text(str(time.perf_counter() - started))
            model.write(folder)
        return folder

    def learned(self) -> Learned:
        model = Model.read(self.model())
        arrays = {name: torch.from_numpy(array) for name, array in model.arrays().items()}
        return Learned(model.manifest.cells, model.manifest.parameters, arrays)

    def versions(self) -> Iterator[Model]:
        """Its model, and then copies that differ in their seed, and so count as other versions."""
        yield (first := Model.read(self.model()))
        others = {name: first.files[name] for name in first.manifest.files}
        for seed in count(first.manifest.seed + 1):
            manifest = first.manifest.model_copy(update={"seed": seed})
            yield Model.pack(manifest, first.access_points(), first.arrays(), others)

    def training_s(self, recipe: Recipe = Recipe.DEFAULT) -> float:
        return float(self.model(recipe).with_suffix(".seconds").read_text())
