"""The default recipe: learn from the whole survey, and cross-validate to tune the blend."""

from trainer.training.recipes.default.recipe import Options, fit

__all__ = ["Options", "fit"]
