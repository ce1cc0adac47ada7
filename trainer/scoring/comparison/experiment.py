"""What every method in a comparison is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import torch
from scipy import sparse

from stream_app.engine.arrays import Floats, Ints
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.paper import paper_scale
from trainer.surveys.matrices import matrix_of
from trainer.surveys.survey import Survey
from trainer.training.job import Job, Progress
from trainer.training.preparation import prepare
from trainer.training.recipes import paper
from trainer.training.samples import Fold


class MethodAnswers(NamedTuple):
    metres: Floats
    """From the site's origin."""
    cell: Ints


@dataclass(frozen=True)
class Experiment:
    """It holds no label of a test scan, so no method can be tuned on them."""

    survey: Survey
    job: Job
    test: Readings
    seed: int
    target: Cell | None
    """The cell for targeted augmentation."""

    @classmethod
    def seeded(
        cls,
        survey: Survey,
        test: Survey,
        seed: int,
        target: Cell | None,
        device: torch.device,
        progress: Progress,
    ) -> Self:
        """Seeds all chance anew, so that a method's result does not depend on those before it."""
        job = prepare(survey, seed, None, device, progress)
        return cls(survey, job, test.readings_for(survey.access_points).known(), seed, target)

    @cached_property
    def fold(self) -> Fold:
        """The same for every method that chooses a checkpoint or a setting."""
        return paper.split(self.job)

    def matrix(
        self, readings: Readings, scale: Callable[[torch.Tensor], torch.Tensor] = paper_scale
    ) -> sparse.csr_array:
        values = scale(torch.from_numpy(readings.dbm)).numpy()
        return matrix_of(readings, self.job.access_points, values)


Method = Callable[[Experiment], MethodAnswers]
