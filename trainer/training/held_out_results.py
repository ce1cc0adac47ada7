"""How a model's held-out scans fared, which it keeps to say where to survey next."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Arrays, Floats, Ints, Mask
from stream_app.engine.model.files import Model
from stream_app.engine.zones import NO_ZONE
from trainer.training.calibration import Allowance
from trainer.training.held_out_fixes import HeldOutFixes
from trainer.training.job import Job
from trainer.training.samples import Samples

_PREFIX = "held_out."


class HeldOutResults(NamedTuple):
    """A row for each of a few thousand scans at most. Their order shows no device and no walk."""

    cell: Ints
    metres: Floats
    """Where it was taken, from the site's origin. These and the errors are 0 for zones alone."""
    error_m: Floats
    """With the allowance for later scans."""
    right_cell: Mask
    located: Mask
    known: Ints
    zone: Ints
    """Its number among the manifest's zones, or NO_ZONE, as is `answered_zone`."""
    answered_zone: Ints
    zone_scans: Ints
    """Unlike the rest, for each of the manifest's zones: how many scans the survey has in it."""

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """None for a model from before they were kept."""
        arrays = model.survey_arrays()
        if _PREFIX + "cell" not in arrays:
            return None
        return cls(*(arrays[_PREFIX + name] for name in cls._fields))

    @classmethod
    def among(
        cls, job: Job, folds: Sequence[HeldOutFixes], answered_zone: Ints, allowance: Allowance
    ) -> Self:
        truth = Samples.joined([fold.samples for fold in folds])
        metres, cell, located, known = (
            np.concatenate([getattr(fold.fixes, name) for fold in folds])
            for name in ("metres", "cell", "located", "known")
        )
        error_m = allowance.later(truth.errors(metres)) * np.float32(job.has_coordinates)
        order = np.lexsort([error_m, known, answered_zone, *truth.xy.T, truth.zone, truth.cell])
        rows: list[np.ndarray] = [truth.cell, truth.xy, error_m, cell == truth.cell, located, known]
        rows += [truth.zone, answered_zone]
        zoned = job.samples.zone[job.samples.zone != NO_ZONE]
        zone_scans = np.bincount(zoned, minlength=len(job.zones))
        return cls._make([*(field[order] for field in rows), zone_scans])

    def arrays(self) -> Arrays:
        return {_PREFIX + name: array for name, array in self._asdict().items()}

    def scores(self, *, has_coordinates: bool) -> dict[str, float]:
        """For the manifest."""
        if has_coordinates:
            own = {"mean_error_m": round(float(self.error_m.mean()), 3)}
        else:
            is_right = self.right_cell & (self.zone == self.answered_zone)
            own = {"zone_accuracy": round(float(is_right.mean()), 4)}
        cell_accuracy = round(float(self.right_cell.mean()), 4)
        return {"scans": len(self.cell), **own, "cell_accuracy": cell_accuracy}
