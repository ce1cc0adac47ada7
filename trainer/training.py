"""From surveys to a model, by any recipe."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch

from stream_app.engine.engine import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.estimator import pick_device
from stream_app.engine.frame import Frame, crs_name
from stream_app.engine.manifest import Manifest, Source
from stream_app.engine.memory import keep_freed_memory
from stream_app.engine.model import Model
from stream_app.engine.recipe import Recipe
from stream_app.errors import InputError
from trainer.recipes import default, paper
from trainer.recipes.job import Fit, Job, Progress
from trainer.samples import Samples
from trainer.surveys.survey import Survey

log = logging.getLogger(__name__)

RECIPES: dict[Recipe, Callable[[Job], Fit]] = {Recipe.DEFAULT: default.fit, Recipe.PAPER: paper.fit}
MIN_SCANS = 5
# Within these, single precision holds a position to a few millimetres.
SMALLEST_SITE_M, LARGEST_SITE_M = 0.5, 100_000


def _unseen(steps: range, _title: str) -> range:
    return steps


def train(
    surveys: Sequence[Survey],
    recipe: Recipe = Recipe.DEFAULT,
    *,
    seed: int = 0,
    validation: Survey | None = None,
    crs: str | None = None,
    device: str = "auto",
    progress: Progress = _unseen,
) -> Model:
    job = prepare(surveys, seed, validation, crs, device, progress)
    fit = RECIPES[recipe](job)
    data = [Source(role="training", scans=len(part), sha256=part.digest()) for part in surveys]
    if validation is not None:
        data.append(Source(role="validation", scans=len(validation), sha256=validation.digest()))
    manifest = Manifest(
        recipe=recipe,
        seed=seed,
        data=data,
        tuned_on="held-out scans" if validation is None else "the validation file",
        scores=_scores(fit),
        frame=job.frame,
        cells=job.cells,
        parameters=dict(fit.learned.parameters),
    )
    arrays = {name: array.numpy(force=True) for name, array in fit.learned.arrays.items()}
    return Model.pack(manifest, job.access_point_names, arrays)


def prepare(
    surveys: Sequence[Survey],
    seed: int,
    validation: Survey | None = None,
    crs: str | None = None,
    device: str = "auto",
    progress: Progress = _unseen,
) -> Job:
    survey = _usable(Survey.joined(surveys))
    frame = Frame.around(survey.xy, _crs([*surveys, *filter(None, [validation])], crs))
    _check_extent(survey, frame)

    def samples(scans: Survey) -> Samples:
        return Samples.of(scans, survey.access_points, survey.cells, frame)

    tuning = None if validation is None else samples(validation)
    if tuning is not None and len(tuning) == 0:
        raise InputError("No validation scan hears two of the survey's access points.")
    keep_freed_memory()
    torch.manual_seed(seed)
    return Job(
        samples(survey),
        tuning,
        survey.access_points.names,
        survey.cells,
        frame,
        np.random.default_rng(seed),
        pick_device(device),
        progress,
    )


def _usable(survey: Survey) -> Survey:
    usable = np.flatnonzero(survey.readings.counts >= MIN_KNOWN_ACCESS_POINTS)
    if len(usable) < MIN_SCANS:
        raise InputError(
            f"Training needs {MIN_SCANS} scans that hear two access points or more,"
            f" and the survey has {len(usable)}."
        )
    if left_out := len(survey) - len(usable):
        log.warning("Leaving out %d scans that hear fewer than two access points.", left_out)
    return survey.take(usable)


def _crs(surveys: Sequence[Survey], given: str | None) -> str | None:
    if given is not None:
        return crs_name(given)
    if len({survey.crs for survey in surveys}) > 1:
        raise InputError("The files imply different coordinate systems: name theirs with --crs.")
    return surveys[0].crs


def _check_extent(survey: Survey, frame: Frame) -> None:
    extent = np.ptp(frame.to_metres(survey.xy), axis=0).max()
    if 0 < extent < SMALLEST_SITE_M:
        raise InputError(
            f"The survey is only {extent:.2g} m across: if x and y are longitude and latitude,"
            " pass --crs EPSG:4326."
        )
    if extent > LARGEST_SITE_M:
        raise InputError(
            f"The survey is {extent / 1000:,.0f} km across, over the limit of"
            f" {LARGEST_SITE_M // 1000} km: look for a stray coordinate, or pass --crs."
        )


def _scores(fit: Fit) -> dict[str, float]:
    return {
        "scans": len(fit.errors),
        "mean_error_m": round(float(fit.errors.mean()), 3),
        "cell_accuracy": round(float(fit.right_cell.mean()), 4),
    }
