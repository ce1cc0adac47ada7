"""Each zone's accuracy, the zones that most need more scans, and what would help each."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pydantic import BaseModel

from stream_app.engine.model.files import Model
from trainer.scoring.scan_results import ScanResults
from trainer.training.held_out_results import HeldOutResults

FEWEST_SCANS_OF_A_ZONE = 20
"""To learn from. Fewer cannot show how it sounds in each of its corners."""
FEWEST_MISTAKES = 3
"""One or two may be chance."""
WEAK_BELOW = 0.9
"""A zone is weak if under this share of its scans are right."""


class ZoneScores(BaseModel):
    zone: str
    training_scans: int | None
    """Null for a model that has not kept the number."""
    scans: int
    right: int
    no_fix: int
    taken_for: dict[str, int]
    """The other zones that were answered, the commonest first."""

    @property
    def accuracy(self) -> float | None:
        return self.right / self.scans if self.scans else None


class WeakZone(BaseModel):
    zone: str
    advice: str


def training_scans(model: Model) -> Mapping[str, int | None]:
    """By zone."""
    zones, held_out = model.manifest.zones, HeldOutResults.of(model)
    if held_out is None:
        return dict.fromkeys(zones)
    return dict(zip(zones, held_out.zone_scans.tolist(), strict=True))


def zone_scores(results: ScanResults, learned: Mapping[str, int | None]) -> list[ZoneScores]:
    """For each zone that the model or a label names, by name."""
    answers = defaultdict[str, Counter[str]](Counter)
    no_fix = Counter(results.zone[~results.located])
    for zone, answered in zip(results.zone, results.answered_zone, strict=True):
        answers[zone][answered] += 1
    return [
        ZoneScores(
            zone=zone,
            training_scans=learned.get(zone, 0),
            scans=answers[zone].total(),
            right=answers[zone][zone],
            no_fix=no_fix[zone],
            taken_for={
                other: count
                for other, count in answers[zone].most_common()
                if other not in {zone, ""}
            },
        )
        for zone in sorted({*answers, *learned} - {""})
    ]


def weak_zones(zones: Sequence[ZoneScores]) -> list[WeakZone]:
    """The least accurate first, and then those with the fewest scans."""
    return [*_inaccurate(zones), *_thin(zones)]


def _is_weak(zone: ZoneScores) -> bool:
    if zone.training_scans == 0:
        return True
    return zone.scans - zone.right >= FEWEST_MISTAKES and zone.right < WEAK_BELOW * zone.scans


def _inaccurate(zones: Sequence[ZoneScores]) -> Iterator[WeakZone]:
    # By Laplace's rule of succession, so that a zone with three scans does not lead by chance.
    for zone in sorted(filter(_is_weak, zones), key=lambda one: (one.right + 1) / (one.scans + 2)):
        other, times = next(iter(zone.taken_for.items()), ("", 0))
        if zone.training_scans == 0:
            advice = "It is not in the survey: survey it."
        elif zone.no_fix > times:
            advice = f"{zone.no_fix / zone.scans:.0%} of its scans get no fix: survey it again."
        elif other:
            advice = (
                f"{times / zone.scans:.0%} of its scans are taken for {other}: add scans all over"
                " both, and a beacon in one if that does not help."
            )
        else:
            advice = f"Only {zone.accuracy:.0%} of its scans are put in it: add scans all over it."
        yield WeakZone(zone=zone.zone, advice=advice)


def _thin(zones: Sequence[ZoneScores]) -> Iterator[WeakZone]:
    counts = [(zone.training_scans, zone.zone) for zone in zones if not _is_weak(zone)]
    for count, zone in sorted((count, zone) for count, zone in counts if count):
        if count < FEWEST_SCANS_OF_A_ZONE:
            yield WeakZone(zone=zone, advice=too_few(count))


def too_few(scans: int) -> str:
    if not scans:
        return "It has no scans yet: survey it."
    return f"It has only {scans} scan{'s' * (scans > 1)}: add more, from all over it."
