"""Drift and fixed tags' errors as text for a terminal."""

from collections.abc import Iterator, Sequence

from stream_app.registry.fixed_tag_errors import FixedTagReport, TagErrors
from stream_app.registry.fleet import DRIFT_DAYS
from stream_app.text import printable, some_of
from trainer.commands.console import columns
from trainer.drift.advice import Advice
from trainer.drift.report import DriftReport

NAMES_SHOWN = 8
"""Of the access points that have changed. `--json` has them all."""


def describe_advised(
    report: DriftReport, tags: FixedTagReport | None, advice: Advice | None
) -> str:
    """The advice comes last, where it stays on the screen."""
    sections = [describe_drift(report)]
    if tags and tags.days:
        days = [([day], errors) for day, errors in tags.days.items()]
        sections.append("\n".join(errors_table(["fixed tags on"], days)))
    if advice:
        sections.append(printable(advice.about("The site") if advice.signs else advice.text))
    return "\n\n".join(sections)


def describe_drift(report: DriftReport) -> str:
    if not report.periods:
        return f"No worker has reported on this site in the last {DRIFT_DAYS} days."
    lines = columns(
        ["period", "version", "scans", "readings known", "no_fix", "mean radius", "vanished"],
        [
            [
                *(one.period, one.version, f"{one.scans:,}"),
                *(_share(one.known_share), _share(one.no_fix_share), _metres(one.mean_radius_m)),
                _share(one.shares.vanished),
            ]
            for one in report.periods
        ],
    )
    return "\n".join([*lines, "", *_changes(report)])


def _changes(report: DriftReport) -> Iterator[str]:
    for change, names in ("vanished", report.vanished), ("appeared", report.appeared):
        shown = f": {some_of(names, NAMES_SHOWN)}" if names else ""
        yield f"{len(names)} access points have {change}{shown}."
    if report.moved:
        yield (
            f"{len(report.moved)} anchors seem to have moved, since their ranges no longer fit:"
            f" {some_of(report.moved, NAMES_SHOWN)}."
        )


def errors_table(
    header: Sequence[str], rows: Sequence[tuple[Sequence[object], TagErrors]]
) -> list[str]:
    """Each row has the cells that `header` names, and then its errors."""
    names = ["scans", "no_fix", "right zone"]
    if not any(errors.located for _, errors in rows):
        del names[2:]
    elif any(errors.measured for _, errors in rows):
        has_zones_alone = any(errors.located > errors.measured for _, errors in rows)
        names[2:] = "right floor" + " or zone" * has_zones_alone, "mean error", "within radius"
    return columns(
        [*header, *names], [[*cells, *_figures(errors)[: len(names)]] for cells, errors in rows]
    )


def _figures(errors: TagErrors) -> list[str]:
    return [
        f"{errors.scans:,}",
        _share(1 - errors.located / errors.scans if errors.scans else None),
        _share(errors.right_share),
        _metres(errors.mean_error_m),
        _share(errors.within_radius_share),
    ]


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _metres(metres: float | None) -> str:
    return "-" if metres is None else f"{metres:.1f} m"
