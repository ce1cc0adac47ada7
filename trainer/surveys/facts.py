"""All that a training is given: its surveys, and what the user knows of the site beyond them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from schemas.anchor import Anchor
from stream_app.engine.model.frame import Frame, crs_name
from stream_app.errors import InputError
from trainer.surveys.anchors import AnchorList, read_anchors, xy_of
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.files.scan_file import Source
from trainer.surveys.loading import in_one_system, read_surveys, with_anchors
from trainer.surveys.mobility import denied_names, warn_of_unheard
from trainer.surveys.outlines import Outline, read_outlines
from trainer.surveys.survey import Survey


@dataclass(frozen=True)
class SiteFacts:
    crs: str | None = None
    denied: Sequence[str] = ()
    """Access points to leave out."""
    outlines: Sequence[Outline] = ()
    metres_per_unit: float | None = None
    anchors: Sequence[Anchor] = ()
    """In the site's coordinates."""
    stays_surveyed: bool = False
    """The labels count as a survey even if the anchors reach far beyond them."""

    def with_anchors(self, listed: AnchorList) -> Self:
        """They are in the site's system already, which they then stand for."""
        unit_m = listed.unit.metres if listed.unit else None
        return replace(self, crs=listed.crs, metres_per_unit=unit_m, anchors=listed.anchors)

    def frame_of_anchors(self) -> Frame:
        """For a site that has no survey to put a frame around."""
        crs = self.crs and crs_name(self.crs)
        return Frame.around(xy_of(self.anchors), crs, self.metres_per_unit or 1)


NO_FACTS = SiteFacts()


class TrainingInputs(NamedTuple):
    surveys: list[Survey]
    validation: Survey | None
    facts: SiteFacts

    @classmethod
    def read(  # noqa: PLR0913
        cls,
        sources: Sequence[Source],
        options: ReadOptions,
        *,
        validation: "Source | None",
        site: str | None,
        crs: str | None,
        metres_per_unit: float | None,
        zones: Path | None,
        deny: Sequence[str],
        anchors: "Source | None" = None,
    ) -> Self:
        if not sources and anchors is None:
            raise InputError("Training needs a survey, or an anchors file with --anchors, or both.")
        surveys = read_surveys([*sources, *[validation] * (validation is not None)], options, site)
        listed = None
        if anchors is not None:
            surveys, listed = with_anchors(
                surveys, read_anchors(anchors, options), crs, metres_per_unit
            )
        for_validation = None if validation is None else surveys.pop()
        outlines = []
        if zones and listed:
            outlines = read_outlines(zones, listed)
        elif zones:
            whole = Survey.joined(in_one_system(surveys, crs, metres_per_unit))
            if not whole.has_coordinates:
                raise InputError("--zones needs scans with x and y, and these have zones alone.")
            outlines = read_outlines(zones, whole.take(np.flatnonzero(whole.is_placed)))
        warn_of_unheard(denied := denied_names(deny), surveys)
        facts = SiteFacts(crs, denied, outlines, metres_per_unit)
        return cls(surveys, for_validation, facts.with_anchors(listed) if listed else facts)
