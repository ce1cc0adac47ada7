"""Each recipe's estimator."""

from collections.abc import Callable

from stream_app.engine.model.recipe import Recipe
from stream_app.engine.recipes.default.estimator import DefaultEstimator
from stream_app.engine.recipes.estimator import Estimator, Learned
from stream_app.engine.recipes.paper import PaperEstimator
from stream_app.settings import Search

ESTIMATORS: dict[Recipe, Callable[[Learned, Search], Estimator]] = {
    Recipe.DEFAULT: DefaultEstimator,
    Recipe.PAPER: PaperEstimator,
}
