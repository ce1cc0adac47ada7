"""Each recipe's estimator."""

from collections.abc import Callable

from stream_app.engine.model.recipe import Recipe
from stream_app.engine.recipes.anchored.estimator import PREFIX, AnchoredEstimator
from stream_app.engine.recipes.combined import CombinedEstimator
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
    return _by_its_parts if recipe is Recipe.DEFAULT else PaperEstimator


def _by_its_parts(learned: Learned, search: Search) -> Estimator:
    """The default recipe makes a network, a model of anchors, or both."""
    if not learned.section(PREFIX):
        return DefaultEstimator(learned, search)
    if not learned.section("network."):
        return AnchoredEstimator(learned)
    return CombinedEstimator(learned, search)
