"""The deep baselines. docs/comparison.md says what their publications left open."""

import copy
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, smooth_l1_loss

from trainer.scoring.comparison.baseline_trainer import BaselineTrainer, Schedule, Targets
from trainer.scoring.comparison.experiment import Experiment, MethodAnswers
from trainer.scoring.comparison.neighbours import weighted
from trainer.training.recipes.optimiser import AdamW
from trainer.training.recipes.paper import HEAD_WEIGHTS, SMOOTH_L1_BETA

# From the public code of CNNLoc's authors.
CNNLOC_WIDTHS = (256, 128, 64)
CNNLOC_FILTERS = (1, 99, 66, 33)
CNNLOC_KERNEL = 22
HADNN_COORDINATES_WEIGHT = 144
"""Our choice. Coordinates from 0 to 1 have at most about a twelfth of the usual unit variance."""
# DeepMetricFi's abstract gives none of these, so they are our choices.
TRIPLET_MARGIN = 0.2
"""Between unit embeddings, as is usual for a triplet loss."""
TRIPLET_K = 5
"""Neighbours for WKNN among the embeddings."""
NEAR_M = 3.0
"""A negative is at least this much further from the anchor than the positive is."""
OTHER_CELL_M = 20.0
"""Added to the distance between scans in different cells, for the way by the stairs."""


class _AttentionCnn(nn.Module):
    def __init__(self, trainer: BaselineTrainer) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            *(nn.Conv1d(1, 16, 5, stride=2, padding=2), nn.BatchNorm1d(16), nn.ReLU()),
            *(nn.Conv1d(16, 32, 5, stride=2, padding=2), nn.BatchNorm1d(32), nn.ReLU()),
        )
        self.attention = nn.Sequential(nn.Conv1d(32, 1, 1), nn.Sigmoid())
        width = 32 * -(-trainer.inputs // 4)
        self.shared = nn.Sequential(nn.Flatten(), nn.Linear(width, 256), nn.ReLU())
        self.building, self.floor = (
            nn.Linear(256, trainer.buildings),
            nn.Linear(256, trainer.floors),
        )
        context = 256 + trainer.buildings + trainer.floors
        self.coordinates = nn.Sequential(nn.Linear(context, 128), nn.ReLU(), nn.Linear(128, 2))

    def forward(self, signals: Tensor) -> Tensor:
        features = self.convolutions(signals[:, None])
        shared = self.shared(features * self.attention(features))
        building, floor = self.building(shared), self.floor(shared)
        context = torch.cat([shared, building.softmax(dim=1), floor.softmax(dim=1)], dim=1)
        return torch.cat([building, floor, self.coordinates(context)], dim=1)


def cnn_attention(experiment: Experiment) -> MethodAnswers:
    trainer = BaselineTrainer(experiment)
    network = _AttentionCnn(trainer).to(experiment.job.device)

    def loss(signals: Tensor, targets: Targets) -> Tensor:
        building, floor, unit_xy = trainer.split(network(signals))
        return (
            HEAD_WEIGHTS["building"] * cross_entropy(building, targets.building)
            + HEAD_WEIGHTS["floor"] * cross_entropy(floor, targets.floor)
            + HEAD_WEIGHTS["coordinates"]
            * smooth_l1_loss(unit_xy, targets.unit_xy, beta=SMOOTH_L1_BETA)
        )

    optimiser = AdamW(network.parameters(), 1e-3)
    trainer.fit(network, loss, Schedule(25, 128), "CNN with attention", optimiser)
    return trainer.answers(trainer.outputs(network, experiment.test))


def cnnloc(experiment: Experiment) -> MethodAnswers:
    """A stacked autoencoder, then three models that each start from its encoder."""
    trainer = BaselineTrainer(experiment)
    widths = trainer.inputs, *CNNLOC_WIDTHS
    encoder = _elu_layers(widths)
    autoencoder = nn.Sequential(encoder, _elu_layers(widths[::-1]))
    trainer.fit(
        autoencoder, lambda x, _: mse_loss(autoencoder(x), x), Schedule(10, 66), "Autoencoder"
    )

    def convolutional(outputs: int) -> nn.Module:
        layers = [
            layer
            for pair in pairwise(CNNLOC_FILTERS)
            for layer in (nn.Conv1d(*pair, CNNLOC_KERNEL), nn.ELU())
        ]
        head = nn.Flatten(), nn.Linear(CNNLOC_FILTERS[-1], outputs)
        return nn.Sequential(copy.deepcopy(encoder), nn.Unflatten(1, (1, -1)), *layers, *head)

    building = nn.Sequential(
        copy.deepcopy(encoder), _elu_layers((64, 33)), nn.Linear(33, trainer.buildings)
    )
    floor, position = convolutional(trainer.floors), convolutional(2)
    trainer.fit(
        building, lambda x, y: cross_entropy(building(x), y.building), Schedule(3, 66), "Buildings"
    )
    trainer.fit(
        floor, lambda x, y: cross_entropy(floor(x), y.floor), Schedule(6, 66, 3e-4), "Floors"
    )
    trainer.fit(
        position, lambda x, y: mse_loss(position(x), y.unit_xy), Schedule(20, 66, 3e-4), "Positions"
    )
    parts = [trainer.outputs(network, experiment.test) for network in (building, floor, position)]
    return trainer.answers(torch.cat(parts, dim=1))


class _Hadnn(nn.Module):
    """Each level branches in two: one branch is classified, and both feed the next level."""

    def __init__(self, trainer: BaselineTrainer) -> None:
        super().__init__()
        self.trunk = nn.Sequential(_normalised(trainer.inputs, 128), nn.Dropout(0.3))
        self.auxiliary = nn.ModuleList(_normalised(128, 64) for _ in range(2))
        self.onward = nn.ModuleList(_normalised(128, 64) for _ in range(2))
        self.classes = nn.ModuleList(nn.Linear(64, n) for n in (trainer.buildings, trainer.floors))
        self.coordinates = nn.Sequential(_normalised(128, 128), nn.Linear(128, 2))

    def forward(self, signals: Tensor) -> Tensor:
        hidden, outputs = self.trunk(signals), []
        for auxiliary, onward, classes in zip(
            self.auxiliary, self.onward, self.classes, strict=True
        ):
            branch = auxiliary(hidden)
            outputs.append(classes(branch))
            hidden = torch.cat([branch, onward(hidden)], dim=1)
        return torch.cat([*outputs, self.coordinates(hidden)], dim=1)


def hadnn(experiment: Experiment) -> MethodAnswers:
    trainer = BaselineTrainer(experiment)
    network = _Hadnn(trainer)

    def loss(signals: Tensor, targets: Targets) -> Tensor:
        building, floor, unit_xy = trainer.split(network(signals))
        classes = cross_entropy(building, targets.building) + cross_entropy(floor, targets.floor)
        return classes + HADNN_COORDINATES_WEIGHT * mse_loss(unit_xy, targets.unit_xy)

    trainer.fit(network, loss, Schedule(40, 128), "HADNN")
    return trainer.answers(trainer.outputs(network, experiment.test))


def deep_metric_fi(experiment: Experiment) -> MethodAnswers:
    """A triplet network, in which a nearer place must have a nearer embedding, then WKNN."""
    trainer = BaselineTrainer(experiment)
    network = nn.Sequential(
        _normalised(trainer.inputs, 256), _normalised(256, 128), nn.Linear(128, 64)
    )

    def embed(signals: Tensor) -> Tensor:
        return nn.functional.normalize(network(signals))

    def loss(signals: Tensor, targets: Targets) -> Tensor:
        embeddings, metres = embed(signals), trainer.metres(targets.unit_xy)
        apart = torch.cdist(embeddings, embeddings)
        path = torch.cdist(metres, metres) + OTHER_CELL_M * (targets.cell[:, None] != targets.cell)
        # Each anchor's positive is its nearest other scan, and all that are further are negatives.
        near_m, positive = (path + torch.eye(len(path)).to(path) * 1e9).min(dim=1, keepdim=True)
        excess = (apart.gather(1, positive) - apart + TRIPLET_MARGIN).relu()
        excess = excess * (path > near_m + NEAR_M)
        return excess.sum() / len(path)

    trainer.fit(network, loss, Schedule(30, 512), "DeepMetricFi")
    samples = experiment.job.samples
    known, queries = (
        trainer.outputs(embed, one).numpy(force=True) for one in (samples.readings, experiment.test)
    )
    return weighted(samples, known, queries, TRIPLET_K)


def _elu_layers(widths: tuple[int, ...]) -> nn.Sequential:
    return nn.Sequential(
        *(one for pair in pairwise(widths) for one in (nn.Linear(*pair), nn.ELU()))
    )


def _normalised(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU())
