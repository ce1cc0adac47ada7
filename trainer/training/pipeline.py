"""A survey's way through training, in order: join, clean, fit the recipe, calibrate, pack."""

from collections.abc import Callable, Sequence

import torch

from stream_app.engine.arrays import Arrays
from stream_app.engine.drift.coverage import CoveragePeaks, squares_of
from stream_app.engine.model.files import SURVEY_ARRAYS, TRAINING_RECORD, Model, array_file
from stream_app.engine.model.manifest import DataFile, Manifest
from stream_app.engine.model.recipe import Recipe
from stream_app.engine.probes import probe_arrays
from stream_app.engine.recipes.estimators import ESTIMATORS
from stream_app.engine.runtime.devices import DeviceChoice
from trainer.surveys.facts import NO_FACTS, SiteFacts
from trainer.surveys.loading import in_one_system
from trainer.surveys.outlines import outlined, warn_of_empty
from trainer.surveys.overlap import seen_arrays
from trainer.surveys.survey import Survey
from trainer.training.held_out_fixes import HeldOutFixes, tuning_scores
from trainer.training.job import FittedRecipe, Job, Progress, no_progress
from trainer.training.preparation import cleaned, prepare, without_repeats
from trainer.training.recipes import default, paper
from trainer.training.record import TrainingRecord, cell_statistics
from trainer.training.tracking import fit_tracker
from trainer.training.zones import zone_arrays

RECIPES: dict[Recipe, Callable[[Job], FittedRecipe]] = {
    Recipe.DEFAULT: default.fit,
    Recipe.PAPER: paper.fit,
}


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
    # 1. Join the files in one coordinate system, and note which scans they held.
    parts = in_one_system([*surveys, *filter(None, [validation])], facts.crs, facts.metres_per_unit)
    seen = seen_arrays(parts)
    parts = [outlined(part, facts.outlines) for part in parts]
    files = [DataFile(role="training", scans=len(part), sha256=part.digest()) for part in parts]
    if validation:
        files[-1].role = "validation"
        validation = without_repeats(parts.pop(), parts)
    survey = Survey.joined(parts)
    record = TrainingRecord(
        cells=cell_statistics(survey), denied=sorted(facts.denied), outlines=[*facts.outlines]
    )

    # 2. Clean: leave out the access points and scans that would mislead a model.
    survey, record.travelling = cleaned(survey, facts.denied)
    if facts.outlines:
        warn_of_empty(survey, facts.outlines)

    def train_on(chosen: torch.device) -> Model:
        # 3. Fit the recipe. It also gives a model for each fold that it held out.
        job = prepare(survey, seed, validation, chosen, progress)
        fitted = RECIPES[recipe](job)
        record.losses = fitted.losses
        estimator = ESTIMATORS[recipe](fitted.learned, "exact")

        # 4. Calibrate zones and tracking on those models' answers to their held-out scans.
        folds = [
            HeldOutFixes.of(
                job, ESTIMATORS[recipe](learned, "exact"), held_out, len(fitted.fold_models)
            )
            for learned, held_out in fitted.fold_models
        ]
        zones = zone_arrays(job, estimator.places, folds) if job.zones else {}
        tracker_parameters = fit_tracker(job, folds)

        # 5. Pack it, with probes by which it is checked wherever it is loaded.
        arrays = {name: array.numpy(force=True) for name, array in fitted.learned.arrays.items()}
        arrays |= zones | probe_arrays(estimator, job.samples.readings, job.frame)
        manifest = Manifest(
            recipe=recipe,
            seed=seed,
            data=files,
            tuned_on="held-out scans" if validation is None else "the validation file",
            scores=tuning_scores(folds, fitted.allowance),
            frame=job.frame,
            cells=job.cells,
            zones=job.zones,
            parameters={**fitted.learned.parameters, **tracker_parameters._asdict()},
        )
        return Model.pack(manifest, job.access_point_names, arrays, _about(job, record, seen))

    # If a GPU fails, steps 3 to 5 run again on the CPU.
    return DeviceChoice(device).run(train_on)


def _about(job: Job, record: TrainingRecord, seen: Arrays) -> dict[str, bytes]:
    """The files that say what a model was made from, for drift, reports and retraining."""
    samples = job.samples
    squares = squares_of(samples.cell, samples.xy)
    peaks = CoveragePeaks.of(samples.readings, squares, job.access_points)
    return {
        TRAINING_RECORD: record.model_dump_json().encode(),
        SURVEY_ARRAYS: array_file(seen | peaks._asdict()),
    }
