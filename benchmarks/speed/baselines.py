"""The paper's method batched in torch, and scikit-learn's WKNN, as one would write them anew."""

import numpy as np
import torch
from sklearn.neighbors import KNeighborsRegressor
from torch import nn

from stream_app.engine.model.files import Model
from stream_app.engine.recipes.paper import PaperNetwork
from trainer.surveys.survey import Survey


def normalised(dbm: np.ndarray) -> np.ndarray:
    return 0.25 + 0.75 * (dbm + 104) / 104


def dense(survey: Survey, like: Survey) -> np.ndarray:
    """A column for each of `like`'s access points, on the paper's scale."""
    readings = survey.readings_for(like.access_points).known()
    matrix = np.zeros((len(readings), len(like.access_points)), np.float32)
    matrix[readings.rows, readings.columns] = normalised(readings.dbm)
    return matrix


def sklearn_wknn(survey: Survey) -> KNeighborsRegressor:
    method = KNeighborsRegressor(3, weights="distance", algorithm="brute")
    return method.fit(dense(survey, survey), survey.xy)


class PaperBaseline:
    """A dense network and exact search in the cell, with the weights of a paper-recipe model."""

    def __init__(self, model: Model, device: str = "cpu") -> None:
        arrays = {name: torch.from_numpy(array) for name, array in model.arrays().items()}
        self.manifest, self.device = model.manifest, device
        self.columns = {name: column for column, name in enumerate(model.access_points())}
        self.network = PaperNetwork(len(self.columns), model.manifest.cells)
        self.network.load_state_dict(
            {name[8:]: array for name, array in arrays.items() if name.startswith("network.")}
        )
        self.network.eval().to(device)
        in_cell = [arrays["references.cell"] == cell for cell in range(len(model.manifest.cells))]
        self.embeddings = [arrays["references.embedding"][rows].to(device) for rows in in_cell]
        self.squares = [vectors.square().sum(dim=1) for vectors in self.embeddings]
        self.places = [arrays["references.xy"][rows].to(device) for rows in in_cell]

    def encode(self, scans: list[dict[str, float]]) -> np.ndarray:
        matrix = np.zeros((len(scans), len(self.columns)), np.float32)
        for row, scan in enumerate(scans):
            for name, dbm in scan.items():
                if (column := self.columns.get(name.lower())) is not None:
                    matrix[row, column] = normalised(dbm)
        return matrix

    @torch.inference_mode()
    def locate(self, scans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each scan's cell, and its position in the survey's coordinates."""
        network, parameters = self.network, self.manifest.parameters
        inputs = torch.from_numpy(scans).to(self.device)
        heads = network.heads(torch.addmm(network.first.bias, inputs, network.first.weight))
        cells = network.cell_chances(heads).argmax(dim=1)
        wknn = torch.empty_like(heads.unit_xy)
        for cell in cells.unique().tolist():
            rows = (cells == cell).nonzero()[:, 0]
            queries, vectors = heads.embedding[rows], self.embeddings[cell]
            partial = torch.addmm(self.squares[cell], queries, vectors.T, alpha=-2)
            partial, nearest = partial.topk(min(int(parameters["k"]), len(vectors)), largest=False)
            distances = (partial + queries.square().sum(dim=1, keepdim=True)).clamp(min=0).sqrt()
            weights = nn.functional.normalize(1 / (distances + 1e-6), p=1)
            wknn[rows] = (weights[:, :, None] * self.places[cell][nearest]).sum(dim=1)
        xy = torch.lerp(wknn, network.metres(heads), parameters["alpha"])
        return cells.cpu().numpy(), self.manifest.frame.from_metres(xy.cpu().numpy())
