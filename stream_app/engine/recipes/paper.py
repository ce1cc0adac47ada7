"""The paper's method: a multi-task network, WKNN among its embeddings, and a blend of the two.

WKNN is the mean position of the k nearest neighbours, weighted by 1 / distance. The answer is
(1 - alpha) · WKNN + alpha · the network's direct estimate.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stream_app.engine.inputs.readings import Readings
from stream_app.engine.inputs.tensors import ReadingTensors
from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.estimator import Estimates, Learned, PlaceChances, Places
from stream_app.engine.recipes.layers import SparseLinear
from stream_app.engine.recipes.search import CellSearch
from stream_app.settings import Search

WEAKEST_DBM = -104
"""UJIIndoorLoc's faintest reading, from which the paper scales signals."""
LEAST_HEARD = 0.25
"""That reading on the paper's scale, which leaves 0 for what was not heard."""
EPSILON = 1e-6
"""Added to a distance, so that an exact match has a finite weight."""


class PaperOutputs(NamedTuple):
    embedding: Tensor
    building: Tensor
    floor: Tensor
    unit_xy: Tensor
    """Coordinates scaled so that the survey spans 0 to 1."""


def paper_scale(dbm: Tensor) -> Tensor:
    """From LEAST_HEARD to 1."""
    return (LEAST_HEARD + (1 - LEAST_HEARD) * (1 - dbm / WEAKEST_DBM)).clamp(min=0)


def _class_numbers(values: Sequence[str] | Sequence[int]) -> Tensor:
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return torch.tensor([numbers[value] for value in values])


class PaperNetwork(nn.Module):
    building_of_cell: Tensor
    floor_of_cell: Tensor
    corner: Tensor
    span: Tensor

    def __init__(self, access_points: int, cells: Sequence[Cell]) -> None:
        super().__init__()
        self.register_buffer("building_of_cell", _class_numbers([cell.building for cell in cells]))
        self.register_buffer("floor_of_cell", _class_numbers([cell.floor for cell in cells]))
        self.register_buffer("corner", torch.zeros(2))
        self.register_buffer("span", torch.ones(2))
        buildings, floors = int(self.building_of_cell.max()) + 1, int(self.floor_of_cell.max()) + 1
        self.first = SparseLinear(access_points, 1024)
        self.backbone = nn.Sequential(
            *(nn.BatchNorm1d(1024), nn.GELU(), nn.Dropout(0.15)),
            *(nn.Linear(1024, 512), nn.BatchNorm1d(512), nn.GELU(), nn.Dropout(0.10)),
            *(nn.Linear(512, 256), nn.BatchNorm1d(256), nn.GELU()),
        )
        self.building = nn.Linear(256, buildings)
        self.floor = nn.Linear(256, floors)
        # The paper does not give this head's widths. These yield its count of parameters.
        self.coordinates = nn.Sequential(
            *(nn.Linear(256 + buildings + floors, 256), nn.GELU()),
            *(nn.Linear(256, 64), nn.GELU()),
            nn.Linear(64, 2),
        )

    def forward(self, batch: ReadingTensors) -> PaperOutputs:
        return self.heads(self.first(batch.starts, batch.columns, paper_scale(batch.dbm)))

    def heads(self, first_layer: Tensor) -> PaperOutputs:
        embedding = self.backbone(first_layer)
        building, floor = self.building(embedding), self.floor(embedding)
        context = torch.cat([embedding, building.softmax(dim=1), floor.softmax(dim=1)], dim=1)
        return PaperOutputs(embedding, building, floor, self.coordinates(context))

    def metres(self, heads: PaperOutputs) -> Tensor:
        return self.corner + heads.unit_xy * self.span

    def cell_chances(self, heads: PaperOutputs) -> Tensor:
        """Among surveyed cells: not every building has every floor."""
        logits = heads.building[:, self.building_of_cell] + heads.floor[:, self.floor_of_cell]
        return logits.softmax(dim=1)


class PaperEstimator:
    def __init__(self, learned: Learned, search: Search) -> None:
        self._embeddings = learned.arrays["references.embedding"]
        self.places = Places(learned.arrays["references.xy"], learned.arrays["references.cell"])
        self._network = PaperNetwork(len(learned.arrays["network.first.weight"]), learned.cells)
        self._network.load_state_dict(learned.section("network."), assign=True)
        self._network.eval()
        self._search = CellSearch(
            self._embeddings,
            self.places.cell,
            learned.cells,
            int(learned.parameters["k"]),
            search,
        )
        self._alpha = learned.parameters["alpha"]
        self._radius_m = learned.parameters["radius_m"]
        self._radius_per_spread = learned.parameters["radius_per_spread"]

    def estimate(self, readings: Readings) -> Estimates[Tensor]:
        known = ReadingTensors.of(readings.known(), self._embeddings.device)
        heads = self._network(known)
        cell_chances = self._network.cell_chances(heads)
        neighbours = self._search.nearest(heads.embedding, cell_chances.argmax(dim=1))
        distances = (self._embeddings[neighbours] - heads.embedding[:, None]).norm(dim=2)
        weights = nn.functional.normalize(1 / (distances + EPSILON), p=1)
        places = self.places.xy[neighbours]
        wknn = (weights[:, :, None] * places).sum(dim=1)
        xy = torch.lerp(wknn, self._network.metres(heads), self._alpha)
        spread = (weights * (places - xy[:, None]).norm(dim=2)).sum(dim=1)
        radius = self._radius_m + self._radius_per_spread * spread
        never = torch.zeros_like(radius, dtype=torch.bool)
        place_chances = PlaceChances(neighbours, weights, *places.unbind(dim=2))
        return Estimates(
            cell_chances,
            xy,
            radius,
            inside_radius=radius,
            may_be_beyond=never,
            outside=never,
            known=known.counts,
            place_chances=place_chances,
        )
