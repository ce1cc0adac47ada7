"""The recipes' names, apart from their code so that a command's help can list them quickly."""

from enum import StrEnum


class Recipe(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"
