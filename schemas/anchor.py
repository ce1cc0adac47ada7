"""An access point, beacon or receiver whose position is known."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from schemas.addresses import canonical_name
from schemas.scan import LONGEST_RANGE_M, MAX_FLOOR, Coordinate, Name, Text, tidy_name

MAX_ANCHORS = 20_000
"""At one site: about as many access points as the largest universities have."""


def _names_something(name: str) -> str:
    if canonical_name(name) is None:
        raise ValueError("it is blank or a placeholder, which no device reports")
    return name.strip()


class Anchor(BaseModel):
    """Its name stands for whatever is read under it: its signal and its range."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    name: Annotated[Name, AfterValidator(_names_something)]
    """As it was written. A MAC address may have any spelling."""
    x: Coordinate
    y: Coordinate
    floor: int = Field(ge=-MAX_FLOOR, le=MAX_FLOOR)
    z: Coordinate | None = None
    """Its height above its floor: in the unit of local coordinates, and otherwise in metres."""
    building: Annotated[Text, AfterValidator(tidy_name)] = ""
    bias_m: float | None = Field(default=None, ge=-LONGEST_RANGE_M, le=LONGEST_RANGE_M)
    """How much longer than the true distance its ranges are, if that is known."""

    @property
    def canonical_name(self) -> str:
        """As a model spells it among its access points."""
        return canonical_name(self.name) or self.name
