"""The default recipe: rehearse on held-out folds to tune, then learn from the whole survey."""

from trainer.training.recipes.default.recipe import Options, fit

__all__ = ["Options", "fit"]
