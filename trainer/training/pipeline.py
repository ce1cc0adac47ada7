"""A survey's way through training, in order: join, clean, fit the recipe, calibrate, pack."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from stream_app.engine.arrays import Arrays
from stream_app.engine.drift.coverage import peak_arrays, squares_of, squares_of_zones
from stream_app.engine.model.files import SURVEY_ARRAYS, TRAINING_RECORD, Model, array_file
from stream_app.engine.model.manifest import DataFile, Manifest
from stream_app.engine.model.recipe import Recipe
from stream_app.engine.probes import probe_arrays
from stream_app.engine.recipes.estimators import estimator_for
from stream_app.engine.runtime.devices import DeviceChoice
from stream_app.errors import InputError
from trainer.healing.record import Healing
from trainer.surveys.anchor_checks import in_same_buildings
from trainer.surveys.facts import NO_FACTS, SiteFacts
from trainer.surveys.kinds import of_one_kind
from trainer.surveys.loading import in_one_system
from trainer.surveys.outlines import outlined
from trainer.surveys.overlap import RECENT_HASHES, seen_arrays
from trainer.surveys.survey import Survey
from trainer.training.held_out_fixes import HeldOutFixes
from trainer.training.held_out_results import HeldOutResults
from trainer.training.job import FittedRecipe, Job, Progress, no_progress
from trainer.training.places import zone_places
from trainer.training.preparation import cleaned_for, for_validation, prepare, usable_anchors
from trainer.training.recipes import choice, paper
from trainer.training.recipes.default import zones_alone
from trainer.training.record import TrainingRecord, cell_statistics
from trainer.training.samples import Samples
from trainer.training.tracking import fit_tracker
from trainer.training.zones import fit_zones


def train(  # noqa: PLR0913
    surveys: Sequence[Survey],
    recipe: Recipe = Recipe.DEFAULT,
    *,
    seed: int = 0,
    validation: Survey | None = None,
    facts: SiteFacts = NO_FACTS,
    healing: Healing | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Model:
    """With anchors among the facts, there may be no survey, or one of only a few scans.

    `healing` is what has already been done to the surveys, for the model to carry.
    """
    # 1. Join the files in one coordinate system, and note which scans they held.
    if not surveys and (validation or recipe is not Recipe.DEFAULT):
        what = "A validation file" if validation else f"The {recipe} recipe"
        raise InputError(f"{what} needs a survey to train on, and there are only anchors.")
    parts = in_one_system([*surveys, *filter(None, [validation])], facts.crs, facts.metres_per_unit)
    seen = seen_arrays(parts) | ({RECENT_HASHES: healing.recent_hashes} if healing else {})
    anchors, parts = in_same_buildings(facts.anchors, parts)
    parts = [outlined(part, facts.outlines) for part in parts]
    parts, validation = of_one_kind(parts[: len(surveys)]), parts[-1] if validation else None
    files = [DataFile(role="training", scans=len(part), sha256=part.digest()) for part in parts]
    if validation:
        files.append(DataFile(role="validation", scans=len(validation), sha256=validation.digest()))
        validation = for_validation(validation, parts)
    survey = Survey.joined(parts) if parts else None
    has_coordinates = survey is None or survey.has_coordinates
    fit = _fitter(recipe, has_coordinates=has_coordinates)
    estimator_of = estimator_for(recipe, has_coordinates=has_coordinates)
    record = TrainingRecord(
        cells=cell_statistics(survey) if survey else [],
        denied=sorted(facts.denied),
        outlines=[*facts.outlines],
        anchors=[*facts.anchors],
    )

    # 2. Clean: leave out the access points and scans that would mislead a model.
    facts = replace(facts, anchors=usable_anchors(anchors, facts.denied, recipe))
    survey, record.travelling = cleaned_for(recipe, survey, facts)

    def train_on(chosen: torch.device) -> Model:
        # 3. Fit the recipe. It also gives a model for each fold that it held out.
        job = prepare(survey, seed, validation, chosen, progress, facts)
        fitted = fit(job)
        record.losses = fitted.losses
        estimator = estimator_of(fitted.learned, "exact")

        # 4. Calibrate zones and tracking on those models' answers to their held-out scans.
        folds = [
            HeldOutFixes.of(job, estimator_of(learned, "exact"), held_out, len(fitted.fold_models))
            for learned, held_out in fitted.fold_models
        ]
        zones, answered_zone = fit_zones(job, estimator.places, folds)
        tracking = fit_tracker(job, fitted, folds)._asdict()
        results = HeldOutResults.among(job, folds, answered_zone, fitted.allowance)

        # 5. Pack it, with probes by which it is checked wherever it is loaded.
        arrays = {name: array.numpy(force=True) for name, array in fitted.learned.arrays.items()}
        scans = Samples.joined([job.samples, fitted.simulated]) if fitted.simulated else job.samples
        arrays |= zones | probe_arrays(estimator, scans.readings, job.frame)
        manifest = Manifest(
            recipe=recipe,
            seed=seed,
            data=files,
            tuned_on=fitted.tuned_on,
            scores=results.scores(has_coordinates=job.has_coordinates),
            has_coordinates=job.has_coordinates,
            is_surveyed=fitted.is_surveyed,
            frame=job.frame,
            cells=job.cells,
            zones=job.zones,
            parameters={**fitted.learned.parameters, **tracking},
        )
        about = _about(job, scans, record, seen | results.arrays())
        about |= healing.files() if healing else {}
        return Model.pack(manifest, job.access_point_names, arrays, about)

    # If a GPU fails, steps 3 to 5 run again on the CPU.
    return DeviceChoice(device).run(train_on)


def _fitter(recipe: Recipe, *, has_coordinates: bool) -> Callable[[Job], FittedRecipe]:
    if recipe is Recipe.DEFAULT:
        return choice.fit if has_coordinates else zones_alone.fit
    if not has_coordinates:
        raise InputError(
            f"The {recipe} recipe needs x and y, and this survey has zones alone: use the default."
        )
    return paper.fit


def _about(job: Job, samples: Samples, record: TrainingRecord, arrays: Arrays) -> dict[str, bytes]:
    """The files that say what a model was made from, for drift, reports and retraining."""
    if job.has_coordinates:
        squares = squares_of(samples.cell, samples.xy)
    else:
        squares = squares_of_zones(samples.cell, zone_places(samples))
    peaks = peak_arrays(samples.readings, squares, job.access_points)
    return {
        TRAINING_RECORD: record.model_dump_json().encode(),
        SURVEY_ARRAYS: array_file(arrays | peaks),
    }
