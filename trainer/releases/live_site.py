"""The live version, and the site's labels as it sorts them."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from trainer.healing.record import Healing
from trainer.labels.imports import Import
from trainer.labels.screening import ScreenedLabels


class LiveSite(NamedTuple):
    model: Model
    engine: Engine
    healing: Healing
    screened: ScreenedLabels
    is_replanned: bool = False
    """Whether the site's plan has other anchors than that version."""

    @classmethod
    def of(
        cls,
        model: Model,
        engine: Engine,
        imports: Sequence[Import],
        accepted: Collection[str],
        renamed_zones: Mapping[str, str] | None,
    ) -> Self:
        healing = Healing.of(model)
        screened = ScreenedLabels.of(imports, engine, accepted, renamed_zones, healing)
        return cls(model, engine, healing, screened)
