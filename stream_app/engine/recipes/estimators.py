"""Each recipe's estimator."""

from collections.abc import Callable

from stream_app.engine.model.recipe import Recipe
from stream_app.engine.recipes.default.estimator import DefaultEstimator
from stream_app.engine.recipes.default.zones_alone.estimator import ZoneEstimator
from stream_app.engine.recipes.estimator import Estimator, Learned
from stream_app.engine.recipes.paper import PaperEstimator
from stream_app.settings import Search


def estimator_for(
    recipe: Recipe, *, has_coordinates: bool
) -> Callable[[Learned, Search], Estimator]:
    if not has_coordinates:
        return ZoneEstimator
    return DefaultEstimator if recipe is Recipe.DEFAULT else PaperEstimator
