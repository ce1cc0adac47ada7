"""From surveys to a model, by any recipe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from stream_app.engine.arrays import Arrays
from stream_app.engine.drift.coverage import CoveragePeaks, squares_of
from stream_app.engine.model.files import SURVEY_ARRAYS, TRAINING_RECORD, Model, array_file
from stream_app.engine.model.manifest import DataFile, Manifest
from stream_app.engine.model.recipe import Recipe
from stream_app.engine.probes import probe_arrays
from stream_app.engine.recipes.estimators import ESTIMATORS
from stream_app.engine.runtime.devices import DeviceChoice
from trainer.surveys.loading import in_one_system
from trainer.surveys.outlines import Outline, outlined
from trainer.surveys.overlap import seen_arrays
from trainer.surveys.survey import Survey
from trainer.training.held_out import HeldOutFixes, scores
from trainer.training.job import FittedRecipe, Job, Progress, no_progress
from trainer.training.preparation import _apart_from, cleaned, prepare
from trainer.training.recipes import default, paper
from trainer.training.record import TrainingRecord, cell_statistics
from trainer.training.tracking import fit_tracker
from trainer.training.zones import zone_arrays

RECIPES: dict[Recipe, Callable[[Job], FittedRecipe]] = {
    Recipe.DEFAULT: default.fit,
    Recipe.PAPER: paper.fit,
}


@dataclass(frozen=True)
class SiteFacts:
    """What the user knows of a site beyond its scans."""

    crs: str | None = None
    denied: Sequence[str] = ()
    """Access points to leave out."""
    outlines: Sequence[Outline] = ()


NO_FACTS = SiteFacts()


def train(
    surveys: Sequence[Survey],
    recipe: Recipe = Recipe.DEFAULT,
    *,
    seed: int = 0,
    validation: Survey | None = None,
    facts: SiteFacts = NO_FACTS,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Model:
    parts = in_one_system([*surveys, *filter(None, [validation])], facts.crs)
    seen = seen_arrays(parts)
    parts = [outlined(part, facts.outlines) for part in parts]
    sources = [DataFile(role="training", scans=len(part), sha256=part.digest()) for part in parts]
    if validation:
        sources[-1].role = "validation"
        validation = _apart_from(parts.pop(), parts)
    survey = Survey.joined(parts)
    record = TrainingRecord(
        cells=cell_statistics(survey), denied=sorted(facts.denied), outlines=[*facts.outlines]
    )
    survey, record.travelling = cleaned(survey, facts.denied)

    def train_on(chosen: torch.device) -> Model:
        job = prepare(survey, seed, validation, chosen, progress)
        return _fitted(job, recipe, seed, sources, record, seen)

    return DeviceChoice(device).run(train_on)


def _fitted(
    job: Job,
    recipe: Recipe,
    seed: int,
    sources: list[DataFile],
    record: TrainingRecord,
    seen: Arrays,
) -> Model:
    fit = RECIPES[recipe](job)
    record.losses = fit.losses
    held_out_fixes = [
        HeldOutFixes.of(job, ESTIMATORS[recipe](learned, "exact"), held_out)
        for learned, held_out in fit.fold_models
    ]
    estimator = ESTIMATORS[recipe](fit.learned, "exact")
    arrays = {name: array.numpy(force=True) for name, array in fit.learned.arrays.items()}
    arrays |= probe_arrays(estimator, job.samples.readings, job.frame)
    if job.zones:
        arrays |= zone_arrays(job, estimator.places, held_out_fixes)
    manifest = Manifest(
        recipe=recipe,
        seed=seed,
        data=sources,
        tuned_on="held-out scans" if job.validation is None else "the validation file",
        scores=scores(held_out_fixes),
        frame=job.frame,
        cells=job.cells,
        zones=job.zones,
        parameters={**fit.learned.parameters, **fit_tracker(job, held_out_fixes)._asdict()},
    )
    samples = job.samples
    peaks = CoveragePeaks.of(
        samples.readings, squares_of(samples.cell, samples.xy), job.access_points
    )
    other_files = {
        TRAINING_RECORD: record.model_dump_json().encode(),
        SURVEY_ARRAYS: array_file(seen | peaks._asdict()),
    }
    return Model.pack(manifest, job.access_point_names, arrays, other_files)
