"""Reading a model that an earlier release made. Its files are never changed."""

import numpy as np

from stream_app.engine.arrays import Arrays

READS_ALL = "reads_all"
"""Marks a model whose network learned from all of a scan's readings, however many."""
_BLEND_NAMES_IN_FORMAT_1 = {
    "blend.for_cell": "blend.cell_weights",
    "blend.for_place": "blend.place_weights",
    "blend.gate": "blend.alpha_bias",
    "blend.gate_by_variance": "blend.alpha_slope",
    "blend.gate_of_cell": "blend.alpha_cell_bias",
}
_NEVER = 1e6
"""As log odds, and as a bar that no scan reaches."""
_PACE_OF_WALKED_SITES = 8.0
"""About what training now fits on the public surveys that were taken on the move."""


def default_recipe_from_format_1(arrays: Arrays) -> Arrays:
    """It gives the answers that it gave: what format 2 added must be fitted on held-out scans."""
    arrays = {_BLEND_NAMES_IN_FORMAT_1.get(name, name): array for name, array in arrays.items()}
    radius_weights = [*arrays.pop("blend.for_radius"), 0, 0, 0]
    added = {
        READS_ALL: 1,
        "radio_map.usual_readings": 1,
        "tiles.edge": np.zeros(arrays["tiles.filled"].shape),
        "uncertainty.radius_weights": radius_weights,
        "uncertainty.trust_weights": [_NEVER] + [0] * (len(radius_weights) - 1),
        "uncertainty.shortfall_bar": _NEVER,
        "uncertainty.edge_bar": _NEVER,
        "uncertainty.floor_bar": _NEVER,
        "uncertainty.beyond_m": 1,
    }
    return arrays | {name: np.array(value, np.float32) for name, value in added.items()}


def tracker_parameters_from_format_1(parameters: dict[str, float]) -> dict[str, float]:
    """Format 1 had three parameters for a site whose walks called for a quicker filter."""
    is_quick = (
        parameters.get("walking_odds") or parameters.get("lead_s") or parameters.get("pace", 1) > 1
    )
    return parameters | {"pace": _PACE_OF_WALKED_SITES if is_quick else 1.0}
