"""The default recipe: cross-validate to tune the blend, then learn from the whole survey."""

from trainer.training.recipes.default.recipe import Options, fit

__all__ = ["Options", "fit"]
