"""The deep baselines. docs/comparison.md says what their publications left open."""

import copy
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, smooth_l1_loss

from trainer.scoring.comparison.baseline_trainer import Schedule, Teacher, Truth
from trainer.scoring.comparison.experiment import Answers, Contest
from trainer.scoring.comparison.neighbours import weighted
from trainer.training.recipes.optimiser import AdamW
from trainer.training.recipes.paper import HEAD_WEIGHTS, SMOOTH_L1_BETA

CNNLOC_WIDTHS, CNNLOC_FILTERS, CNNLOC_KERNEL = (256, 128, 64), (1, 99, 66, 33), 22
TRIPLET_MARGIN, TRIPLET_K, NEAR_M, OTHER_CELL_M = 0.2, 5, 3.0, 20.0


class _AttentionCnn(nn.Module):
    def __init__(self, teacher: Teacher) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            *(nn.Conv1d(1, 16, 5, stride=2, padding=2), nn.BatchNorm1d(16), nn.ReLU()),
            *(nn.Conv1d(16, 32, 5, stride=2, padding=2), nn.BatchNorm1d(32), nn.ReLU()),
        )
        self.attention = nn.Sequential(nn.Conv1d(32, 1, 1), nn.Sigmoid())
        width = 32 * -(-teacher.inputs // 4)
        self.shared = nn.Sequential(nn.Flatten(), nn.Linear(width, 256), nn.ReLU())
        self.building, self.floor = (
            nn.Linear(256, teacher.buildings),
            nn.Linear(256, teacher.floors),
        )
        context = 256 + teacher.buildings + teacher.floors
        self.coordinates = nn.Sequential(nn.Linear(context, 128), nn.ReLU(), nn.Linear(128, 2))

    def forward(self, signals: Tensor) -> Tensor:
        features = self.convolutions(signals[:, None])
        shared = self.shared(features * self.attention(features))
        building, floor = self.building(shared), self.floor(shared)
        context = torch.cat([shared, building.softmax(dim=1), floor.softmax(dim=1)], dim=1)
        return torch.cat([building, floor, self.coordinates(context)], dim=1)


def cnn_attention(contest: Contest) -> Answers:
    teacher = Teacher(contest)
    network = _AttentionCnn(teacher).to(contest.job.device)

    def loss(signals: Tensor, truth: Truth) -> Tensor:
        building, floor, unit_xy = teacher.split(network(signals))
        return (
            HEAD_WEIGHTS["building"] * cross_entropy(building, truth.building)
            + HEAD_WEIGHTS["floor"] * cross_entropy(floor, truth.floor)
            + HEAD_WEIGHTS["coordinates"]
            * smooth_l1_loss(unit_xy, truth.unit_xy, beta=SMOOTH_L1_BETA)
        )

    optimiser = AdamW(network.parameters(), 1e-3)
    teacher.teach(network, loss, Schedule(25, 128), "CNN with attention", optimiser)
    return teacher.answers(teacher.outputs(network, contest.test))


def cnnloc(contest: Contest) -> Answers:
    """A stacked autoencoder, then three models that each start from its encoder."""
    teacher = Teacher(contest)
    widths = teacher.inputs, *CNNLOC_WIDTHS
    encoder = _elu_layers(widths)
    autoencoder = nn.Sequential(encoder, _elu_layers(widths[::-1]))
    teacher.teach(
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
        copy.deepcopy(encoder), _elu_layers((64, 33)), nn.Linear(33, teacher.buildings)
    )
    floor, position = convolutional(teacher.floors), convolutional(2)
    teacher.teach(
        building, lambda x, y: cross_entropy(building(x), y.building), Schedule(3, 66), "Buildings"
    )
    teacher.teach(
        floor, lambda x, y: cross_entropy(floor(x), y.floor), Schedule(6, 66, 3e-4), "Floors"
    )
    teacher.teach(
        position, lambda x, y: mse_loss(position(x), y.unit_xy), Schedule(20, 66, 3e-4), "Positions"
    )
    parts = [teacher.outputs(network, contest.test) for network in (building, floor, position)]
    return teacher.answers(torch.cat(parts, dim=1))


class _Hadnn(nn.Module):
    """Each level branches in two: one branch is classified, and both feed the next level."""

    def __init__(self, teacher: Teacher) -> None:
        super().__init__()
        self.trunk = nn.Sequential(_normalised(teacher.inputs, 128), nn.Dropout(0.3))
        self.auxiliary = nn.ModuleList(_normalised(128, 64) for _ in range(2))
        self.onward = nn.ModuleList(_normalised(128, 64) for _ in range(2))
        self.classes = nn.ModuleList(nn.Linear(64, n) for n in (teacher.buildings, teacher.floors))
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


def hadnn(contest: Contest) -> Answers:
    teacher = Teacher(contest)
    network = _Hadnn(teacher)

    def loss(signals: Tensor, truth: Truth) -> Tensor:
        building, floor, unit_xy = teacher.split(network(signals))
        classes = cross_entropy(building, truth.building) + cross_entropy(floor, truth.floor)
        # Unit coordinates have a twelfth of the variance of standardised ones, or less.
        return classes + 144 * mse_loss(unit_xy, truth.unit_xy)

    teacher.teach(network, loss, Schedule(40, 128), "HADNN")
    return teacher.answers(teacher.outputs(network, contest.test))


def deep_metric_fi(contest: Contest) -> Answers:
    """A triplet network, in which a nearer place must have a nearer embedding, then WKNN."""
    teacher = Teacher(contest)
    network = nn.Sequential(
        _normalised(teacher.inputs, 256), _normalised(256, 128), nn.Linear(128, 64)
    )

    def embed(signals: Tensor) -> Tensor:
        return nn.functional.normalize(network(signals))

    def loss(signals: Tensor, truth: Truth) -> Tensor:
        embeddings, metres = embed(signals), teacher.metres(truth.unit_xy)
        apart = torch.cdist(embeddings, embeddings)
        path = torch.cdist(metres, metres) + OTHER_CELL_M * (truth.cell[:, None] != truth.cell)
        # Each anchor's positive is its nearest other scan, and all that are further are negatives.
        near_m, positive = (path + torch.eye(len(path)).to(path) * 1e9).min(dim=1, keepdim=True)
        excess = (apart.gather(1, positive) - apart + TRIPLET_MARGIN).relu()
        excess = excess * (path > near_m + NEAR_M)
        return excess.sum() / len(path)

    teacher.teach(network, loss, Schedule(30, 512), "DeepMetricFi")
    samples = contest.job.samples
    known, queries = (
        teacher.outputs(embed, one).numpy(force=True) for one in (samples.readings, contest.test)
    )
    return weighted(samples, known, queries, TRIPLET_K)


def _elu_layers(widths: tuple[int, ...]) -> nn.Sequential:
    return nn.Sequential(
        *(one for pair in pairwise(widths) for one in (nn.Linear(*pair), nn.ELU()))
    )


def _normalised(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU())
