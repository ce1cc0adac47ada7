"""Whether two versions' coordinates mean the same."""

import numpy as np

from stream_app.engine.model.manifest import Manifest
from trainer.surveys.earth import is_placed_grid

SAME_SCALE_WITHIN = 0.01
"""Of a length. Placing a site's grid on the earth changes its scale by far less."""


def other_system(candidate: Manifest, live: Manifest) -> str | None:
    """A site may gain coordinates, and its own grid may gain or correct its place on the earth."""
    if not live.has_coordinates:
        return None
    new, old = candidate.frame, live.frame
    if not candidate.has_coordinates:
        return f"it answers with zones alone, and the live version in {old.system}"
    is_same_grid = (
        is_placed_grid(new.crs)
        and (old.crs is None or is_placed_grid(old.crs))
        and np.allclose(new.metres_per_unit, old.metres_per_unit, rtol=SAME_SCALE_WITHIN)
    )
    if is_same_grid or new.system == old.system:
        return None
    if is_placed_grid(old.crs) and new.crs is None:
        return f"it answers in {new.system}, and has lost the live version's place on the earth"
    return f"it answers in {new.system} and the live version in {old.system}"
