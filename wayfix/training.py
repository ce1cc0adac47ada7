"""Training from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.engine.model.recipe import Recipe
from stream_app.settings import Settings
from trainer.healing.files import healed_by_files
from trainer.surveys.facts import TrainingInputs
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.files.scan_file import Source
from trainer.training import pipeline
from wayfix.locator import Locator
from wayfix.tables import DataFrame, is_table, to_arrow

PathLike = str | os.PathLike[str]
SurveyLike = DataFrame | PathLike


class TrainedModel(Locator):
    """A model that can locate at once, and be saved."""

    def __init__(self, model: Model, settings: Settings) -> None:
        engine = Engine(model, settings.device, settings.search)
        super().__init__(engine, settings.default_site, track=settings.track)
        self._model = model

    def save(self, folder: PathLike) -> None:
        """The folder must be new or empty."""
        self._model.write(Path(folder))


def train(  # noqa: PLR0913
    survey: SurveyLike | Sequence[SurveyLike] | None = None,
    *,
    anchors: SurveyLike | None = None,
    recent: SurveyLike | Sequence[SurveyLike] | None = None,
    recipe: str = Recipe.DEFAULT,
    seed: int = 0,
    validation: SurveyLike | None = None,
    crs: str | None = None,
    metres_per_unit: float | None = None,
    zones: PathLike | None = None,
    deny: Sequence[str] = (),
    site: str | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    device: str | None = None,
    track: bool | None = None,
) -> TrainedModel:
    """As `wayfix train`, from a table, a file, or a list of them. Bad input raises WayfixError.

    With a table or a file of `anchors`, the survey may be left out. `recent` scans need no labels,
    and heal the survey: each table or file in turn.
    """
    settings, chosen = Settings.load(device=device, track=track), Recipe(recipe)
    options = ReadOptions.of(columns, date_order, encoding)
    inputs = TrainingInputs.read(
        _sources(survey),
        options,
        validation=None if validation is None else _source(validation),
        site=site,
        crs=crs,
        metres_per_unit=metres_per_unit,
        zones=Path(zones) if zones else None,
        deny=[deny] if isinstance(deny, str) else deny,
        anchors=None if anchors is None else _source(anchors),
    )
    inputs, healing = healed_by_files(inputs, _sources(recent), options, site)
    model = pipeline.train(
        inputs.surveys,
        chosen,
        seed=seed,
        validation=inputs.validation,
        facts=inputs.facts,
        healing=healing,
        device=settings.device,
    )
    return TrainedModel(model, settings)


def _sources(given: object) -> list[Source]:
    listed = given if isinstance(given, list | tuple) else [given] * (given is not None)
    return [*map(_source, listed)]


def _source(survey: object) -> Source:
    if is_table(survey):
        return to_arrow(survey)
    if isinstance(survey, str | os.PathLike):
        return Path(survey)
    raise TypeError(f"scans or anchors are a path or a table, not a {type(survey).__name__}")
