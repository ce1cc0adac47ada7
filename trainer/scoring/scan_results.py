"""How each of some labelled scans fared, whether in a test or when training held it out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stream_app.engine.arrays import Doubles, Floats, Ints, Mask
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.model.manifest import Cell, Manifest, cell_numbers
from trainer.scoring.predictions import Predictions
from trainer.surveys.survey import Texts
from trainer.training.held_out_results import HeldOutResults


@dataclass(frozen=True)
class ScanResults:
    manifest: Manifest
    cells: list[Cell]
    cell: Ints
    metres: Floats
    """Where each was taken, from the site's origin."""
    located: Mask
    known: Ints
    error_m: Doubles
    right_cell: Mask
    zone: Texts
    answered_zone: Texts
    """Empty for a scan with no fix."""
    is_held_out: bool = False

    @classmethod
    def of(cls, predictions: Predictions) -> Self:
        survey = predictions.survey
        return cls(
            predictions.manifest,
            survey.cells,
            survey.cell,
            predictions.manifest.frame.to_metres(survey.xy),
            predictions.located,
            predictions.known,
            predictions.error_m,
            predictions.right_cell,
            survey.zone,
            predictions.answered_zone,
        )

    @classmethod
    def of_held_out(cls, manifest: Manifest, held_out: HeldOutResults) -> Self:
        names = np.array([*manifest.zones, ""], object)
        scans = np.flatnonzero(held_out.cell >= 0)  # A validation file may have other floors.
        return cls(
            manifest,
            manifest.cells,
            held_out.cell[scans].astype(np.int64),
            held_out.metres[scans],
            held_out.located[scans],
            held_out.known[scans],
            held_out.error_m[scans].astype(np.float64),
            held_out.right_cell[scans],
            names[held_out.zone[scans]],
            np.where(held_out.located, names[held_out.answered_zone], "")[scans],
            is_held_out=True,
        )

    @property
    def scored(self) -> Mask:
        return self.known >= MIN_KNOWN_ACCESS_POINTS

    @property
    def true_cell(self) -> Ints:
        """Among the model's cells, or -1."""
        return cell_numbers(self.cells, self.manifest.cells)[self.cell]
