"""One training loop for the deep baselines, which all take a dense row of signals."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.manifest import building_numbers
from trainer.scoring.comparison.experiment import Experiment, MethodAnswers
from trainer.training.recipes.optimiser import AdamW
from trainer.training.samples import Samples

FEWEST_STEPS = 300
"""A small survey gets more epochs, so that a baseline is not merely undertrained."""


class Targets(NamedTuple):
    building: Tensor
    floor: Tensor
    cell: Tensor
    unit_xy: Tensor


class Schedule(NamedTuple):
    epochs: int
    batch_size: int
    learning_rate: float = 1e-3


class BaselineTrainer:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self._device = experiment, experiment.job.device
        cells, xy = experiment.job.cells, experiment.fold.training.xy
        floors = np.unique([cell.floor for cell in cells], return_inverse=True)[1]
        self._building, self._floor = (
            self._tensor(one) for one in (building_numbers(cells), floors)
        )
        self.buildings, self.floors = int(self._building.max()) + 1, int(floors.max()) + 1
        self.inputs = experiment.job.access_points
        self._corner = self._tensor(xy.min(axis=0))
        self._span = self._tensor(np.ptp(xy, axis=0)).clamp(min=1)

    def fit(
        self,
        network: nn.Module,
        loss: Callable[[Tensor, Targets], Tensor],
        schedule: Schedule,
        title: str,
        optimiser: torch.optim.Optimizer | None = None,
    ) -> None:
        """Slows down on a plateau, and keeps the epoch with the least loss on held-out spots."""
        job, (training, held_out) = self.experiment.job, self.experiment.fold
        network.to(self._device)
        optimiser = optimiser or AdamW(network.parameters(), schedule.learning_rate, weight_decay=0)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=2)

        def losses(samples: Samples, order: np.ndarray) -> Iterator[Tensor]:
            for scans in np.array_split(order, math.ceil(len(order) / schedule.batch_size)):
                part = samples.take(scans)
                cell, xy = self._tensor(part.cell), self._tensor(part.xy)
                unit_xy = (xy - self._corner) / self._span
                targets = Targets(self._building[cell], self._floor[cell], cell, unit_xy)
                yield loss(self._dense(part.readings), targets)

        steps = math.ceil(len(training) / schedule.batch_size)
        least, best = math.inf, network.state_dict()
        mixed = job.rng.permutation(len(held_out))
        for _ in job.progress(range(max(schedule.epochs, FEWEST_STEPS // steps)), title):
            network.train()
            for batch_loss in losses(training, job.rng.permutation(len(training))):
                optimiser.zero_grad()
                batch_loss.backward()
                optimiser.step()
            network.eval()
            with torch.no_grad():
                held_out_loss = float(torch.stack([*losses(held_out, mixed)]).mean())
            plateau.step(held_out_loss)
            if held_out_loss < least:
                least, best = held_out_loss, copy.deepcopy(network.state_dict())
        network.load_state_dict(best)

    @torch.no_grad()
    def outputs(self, network: Callable[[Tensor], Tensor], readings: Readings) -> Tensor:
        return torch.cat([network(self._dense(part)) for part in readings.split(512)])

    def answers(self, outputs: Tensor) -> MethodAnswers:
        """From rows of building logits, floor logits and unit coordinates."""
        building, floor, unit_xy = self.split(outputs)
        cell = (building[:, self._building] + floor[:, self._floor]).argmax(dim=1)
        return MethodAnswers(self.metres(unit_xy).numpy(force=True), cell.numpy(force=True))

    def split(self, outputs: Tensor) -> list[Tensor]:
        return [*outputs.split([self.buildings, self.floors, 2], dim=1)]

    def metres(self, unit_xy: Tensor) -> Tensor:
        return self._corner + unit_xy * self._span

    def _dense(self, readings: Readings) -> Tensor:
        return self._tensor(self.experiment.matrix(readings).toarray())

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)
