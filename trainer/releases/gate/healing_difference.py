"""What a candidate has been healed of and the live version has not."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from stream_app.engine.arrays import Ints
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import Readings
from trainer.healing.changes import AccessPointChanges
from trainer.healing.record import Healing
from trainer.surveys.survey import Survey


class NetChanges(NamedTuple):
    """Rounds of healing, summed up. A replacement is one departure and one arrival."""

    arrived: set[str]
    departed: set[str]
    moved: set[str]

    @classmethod
    def of(cls, rounds: Iterable[AccessPointChanges]) -> Self:
        arrived, departed, moved = set[str](), set[str](), set[str]()
        for one in rounds:
            came, left = {*one.new, *one.replaced.values()}, {*one.gone, *one.replaced}
            swapped = came & left
            came, left = came - swapped, left - swapped
            arrived, departed = arrived - left | came, departed - came | left
            moved = moved - left | swapped | {*one.moved}
        return cls(arrived, departed, moved)

    def lead(self, scans: Readings, access_points: AccessPoints) -> Ints:
        """Each scan's readings from arrivals, less those from departures.

        It is below zero for a scan from before the changes, whatever time that scan gives.
        """
        signs = [(name in self.arrived) - (name in self.departed) for name in access_points.names]
        return np.bincount(scans.rows, np.take(signs, scans.columns), len(scans)).astype(np.int64)

    def lead_of(self, survey: Survey) -> int:
        return int(self.lead(survey.readings, survey.access_points).sum())

    def are_shown_by(self, survey: Survey) -> bool:
        """A survey that heard nothing of what has arrived may be older, so it shows nothing."""
        return self.lead_of(survey) >= bool(self.arrived)


@dataclass(frozen=True)
class HealingDifference:
    of_candidate: Healing = field(default_factory=Healing)
    of_live: Healing = field(default_factory=Healing)

    def __bool__(self) -> bool:
        """Either has a round that the other lacks."""
        return self.of_candidate.rounds != self.of_live.rounds

    @cached_property
    def rounds(self) -> list[AccessPointChanges]:
        """The candidate's own."""
        return [one for one in self.of_candidate.rounds if one not in self.of_live.rounds]

    @cached_property
    def changes(self) -> NetChanges:
        return NetChanges.of(self.rounds)

    def latest_names(self, names: Iterable[str]) -> list[str]:
        """What the candidate calls the live version's access points."""
        successors, departed = self.of_candidate.successors, self.changes.departed
        return [successors.get(name, name) if name in departed else name for name in names]

    def first_names(self, names: Iterable[str]) -> list[str]:
        """The same for an access point and its replacements, by either version's healing."""
        pairs = [*self.of_candidate.successors.items(), *self.of_live.successors.items()]
        first = {new: old for old, new in reversed(pairs)}
        return [first.get(name, name) for name in names]

    def lost(self) -> set[str]:
        """The access points that have gone, with none in their place."""
        successors, departed = self.of_candidate.successors, self.changes.departed
        return {name for name in departed if successors.get(name, name) in departed}

    def views_of(self, older: Survey) -> tuple[Survey, Survey]:
        """Scans as the candidate has learned them, and as the live version has.

        The live version does without what is lost, as it must on the site.
        """
        return (
            self.of_candidate.applied_to(older),
            self.of_live.applied_to(older).without(self.lost()),
        )


HEALED_ALIKE = HealingDifference()
