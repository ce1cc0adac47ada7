"""Running each method once, and keeping its answers so that an interrupted comparison resumes."""

import hashlib
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from sklearn.model_selection import train_test_split

from stream_app.engine.arrays import Arrays
from stream_app.engine.model.files import array_file
from stream_app.engine.model.manifest import Cell
from stream_app.engine.runtime.devices import DeviceChoice
from stream_app.errors import InputError
from trainer.atomic import replace_file
from trainer.scoring.comparison import hybrids, neighbours, networks
from trainer.scoring.comparison.experiment import Experiment, Method
from trainer.scoring.comparison.methods import MethodName as Name
from trainer.surveys.requirements import usable
from trainer.surveys.survey import Survey
from trainer.training.job import Progress

METHODS: dict[Name, Method] = {
    Name.KNN: neighbours.knn,
    Name.WKNN: neighbours.wknn,
    Name.WKNN_DBM: neighbours.wknn_in_dbm,
    Name.KMEANS_WKNN: neighbours.kmeans_wknn,
    Name.SORENSEN_WKNN: neighbours.sorensen_wknn,
    Name.CNN_ATTENTION: networks.cnn_attention,
    Name.CNNLOC: networks.cnnloc,
    Name.HADNN: networks.hadnn,
    Name.DEEPMETRICFI: networks.deep_metric_fi,
    Name.HYBRID: hybrids.hybrid,
    Name.ABLATION_A: hybrids.without_other_tasks,
    Name.ABLATION_C: hybrids.without_the_filter,
    Name.ABLATION_E: hybrids.without_neighbours,
    Name.TARGETED: hybrids.targeted,
    Name.DEFAULT: hybrids.default,
}
SAME_AS = {Name.ABLATION_B: Name.WKNN, Name.ABLATION_D: Name.HYBRID}
ENSEMBLE = Name.HYBRID, Name.WKNN, Name.KMEANS_WKNN, Name.CNN_ATTENTION
LEAKY_SHARE = 0.2
"""Of the training file, as in the paper's random split."""


@dataclass(frozen=True)
class MethodResult:
    """A method's answers, beside the scans that they are for."""

    test: Survey
    xy: np.ndarray
    building: np.ndarray
    floor: np.ndarray
    seconds: float


@dataclass(frozen=True)
class Comparison:
    survey: Survey
    test: Survey
    folder: Path
    seed: int
    target: Cell
    device: str
    progress: Progress

    def result(self, name: Name) -> MethodResult:
        if name is Name.ENSEMBLE:
            members = [self.result(member) for member in ENSEMBLE]
            xy = np.mean([one.xy for one in members], axis=0)
            return replace(members[0], xy=xy, seconds=sum(one.seconds for one in members))
        if name is Name.LEAKY_SPLIT:
            return self._run(name, hybrids.hybrid, *leaky_split(self.survey, self.seed))
        name = SAME_AS.get(name, name)
        return self._run(name, METHODS[name], self.survey, self.test)

    def _run(self, name: Name, method: Method, survey: Survey, test: Survey) -> MethodResult:
        target = self.target if name is Name.TARGETED else None
        inputs = repr([survey.digest(), survey.crs, survey.unit, test.digest(), self.seed, target])
        digest = hashlib.sha256(inputs.encode()).hexdigest()[:12]
        path = self.folder / f"{name}-{digest}.safetensors"
        if name is not Name.DEFAULT:
            survey, test = map(_signals_alone, (survey, test))
        survey = usable(survey, quietly=True)
        if not path.exists():
            answer = partial(self._answers, method, survey, test, target)
            replace_file(path, array_file(DeviceChoice(self.device).run(answer)))
        kept = safetensors.numpy.load_file(path)
        building, floor = (np.array(part)[kept["cell"]] for part in zip(*survey.cells, strict=True))
        return MethodResult(test, kept["xy"], building, floor, float(kept["seconds"][0]))

    def _answers(
        self,
        method: Method,
        survey: Survey,
        test: Survey,
        target: Cell | None,
        device: torch.device,
    ) -> Arrays:
        started = time.perf_counter()
        experiment = Experiment.seeded(survey, test, self.seed, target, device, self.progress)
        metres, cell = method(experiment)
        seconds = np.array([time.perf_counter() - started])
        return {"xy": experiment.job.frame.from_metres(metres), "cell": cell, "seconds": seconds}


def _signals_alone(survey: Survey) -> Survey:
    return replace(survey, readings=survey.readings.with_ranges(None))


def target_cell(survey: Survey, named: str | None) -> Cell:
    survey = usable(_signals_alone(survey), quietly=True)
    if named is None:
        return survey.cells[np.bincount(survey.cell).argmin()]
    for cell in survey.cells:
        if named.removeprefix(":") == f"{cell.building}:{cell.floor}".removeprefix(":"):
            return cell
    raise InputError(f"The survey has no floor {named!r}: `wayfix check` lists those it has.")


def leaky_split(survey: Survey, seed: int) -> tuple[Survey, Survey]:
    """A random fifth of each cell's rows. Near copies of them stay in training, so it flatters."""
    can_stratify = np.bincount(survey.cell).min() >= 1 / LEAKY_SHARE
    parts = train_test_split(
        np.arange(len(survey)),
        test_size=LEAKY_SHARE,
        random_state=seed,
        stratify=survey.cell if can_stratify else None,
    )
    return survey.take(np.sort(parts[0])), survey.take(np.sort(parts[1]))
