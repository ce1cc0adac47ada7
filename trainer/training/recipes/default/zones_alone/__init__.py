"""The default recipe for a survey with no coordinates. A place is then a zone in one cell."""

from trainer.training.recipes.default.zones_alone.recipe import fit

__all__ = ["fit"]
