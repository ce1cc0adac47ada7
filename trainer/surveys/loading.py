"""From files to surveys, each of one site and in one coordinate system."""

import logging
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from typing import cast

from schemas import Invalid, LabelledScan, LabelledSighting
from schemas.decoding import Decoded
from schemas.forms.find3 import site_among
from stream_app.engine.model.frame import crs_name
from stream_app.engine.model.units import METRES, PIXELS, Unit, unit_of
from stream_app.errors import InputError
from stream_app.records import DecodedRecord
from stream_app.text import SITES_SHOWN, some_of
from trainer.surveys.anchor_checks import require_fit, require_spread
from trainer.surveys.anchors import AnchorList
from trainer.surveys.files.columns import DEGREES
from trainer.surveys.files.merging import RowMerger
from trainer.surveys.files.options import NO_OPTIONS, ReadOptions
from trainer.surveys.files.rows import Row
from trainer.surveys.files.scan_file import ScanFile, Source
from trainer.surveys.kinds import require_one_kind
from trainer.surveys.survey import Survey

log = logging.getLogger(__name__)

LABELLED = LabelledScan, LabelledSighting


def read_survey(
    source: Source, options: ReadOptions = NO_OPTIONS, site: str | None = None
) -> Survey:
    return read_surveys([source], options, site)[0]


def read_surveys(sources: Sequence[Source], options: ReadOptions, site: str | None) -> list[Survey]:
    """Each file's scans of one site, which must be named if the files name several."""
    files = [ScanFile(source, options, LabelledScan) for source in sources]
    surveys = [read_every_site(file, [site] if site else []) for file in files]
    if site is None:
        if len(named := sorted({*chain.from_iterable(one.site for one in surveys)} - {""})) > 1:
            raise InputError(
                f"The scans are from {len(named):,} sites ({some_of(named)}), and a model covers"
                " one: choose it with --site."
            )
        return surveys
    chosen = []
    for file, survey in zip(files, surveys, strict=True):
        if (own := survey.of_site(site)) is None:
            raise InputError(
                f"{file.origin} has no scan of site {site!r}, only of"
                f" {some_of(sorted({*survey.site}), SITES_SHOWN)}."
                " If a table's sites are wrong, pass --column ignore=site."
            )
        if others := len(survey) - len(own):
            log.info("%s: leaving out %d scans of other sites.", file.origin, others)
        chosen.append(own)
    return chosen


def read_every_site(file: ScanFile, sites: Collection[str] = ()) -> Survey:
    """Stops at the first row that is no labelled scan, so that none vanishes unreported.

    A find3 family is spelled as the one of `sites` that it means.
    """
    parts, in_degrees, skipped, merger = [], set[bool](), 0, RowMerger()
    decoded = (
        ((at, row.line, _labelled(file, row, sites)) for at, row in enumerate(rows, first))
        for first, rows in file.numbered_batches()
    )
    for batch in merger.batches(decoded):
        found = [one for one in batch if isinstance(one, DecodedRecord)]
        skipped += len(batch) - len(found)
        if scans := cast("list[LabelledScan]", [one.scan for one in found]):
            in_degrees.update(scan.label.is_in_degrees for scan in scans)
            lines = [one.record.offset for one in found]
            parts.append(Survey.of(scans, f"{file.origin}, {file.origin.row_word}", lines))
    merger.describe(file.origin)
    if not parts:
        raise InputError(f"{file.origin} holds no scans.")
    if len(in_degrees) > 1:
        raise InputError(f"{file.origin} has geosubmit reports among other scans: part them.")
    if skipped:
        file.origin.warn(f"Leaving out {skipped:,} events with no WiFi or Bluetooth readings.")
    crs = DEGREES if True in in_degrees else file.crs
    survey = Survey.joined(parts)
    require_one_kind(survey)
    return replace(survey, crs=crs, unit=file.unit, notes=tuple(file.origin.notes))


def _labelled(file: ScanFile, row: Row, sites: Collection[str]) -> Decoded[LabelledScan]:
    decoded = row.decode(LabelledScan)
    for one in decoded:
        if isinstance(one, LABELLED):
            if one.find3_family:
                one.site = site_among(one, sites)
            if file.ignores_coordinates:
                if not one.label.zone:
                    raise InputError(f"{file.origin.at(row.line)}, names no zone to use alone.")
                one.label.x = one.label.y = None
        elif isinstance(one, Invalid):
            raise file.no_labelled_scan(row, one)
    return decoded


def in_one_system(
    surveys: Sequence[Survey], crs: str | None, metres_per_unit: float | None = None
) -> list[Survey]:
    system = _one_system([one for one in surveys if one.has_coordinates], crs, metres_per_unit)
    return [survey.in_system(*system) for survey in surveys]


def with_anchors(
    surveys: Sequence[Survey], anchors: AnchorList, crs: str | None, metres_per_unit: float | None
) -> tuple[list[Survey], AnchorList]:
    """Both in one system. They must fit each other, or the anchors must do alone."""
    placed = [one for one in surveys if one.has_coordinates]
    system = _one_system([*placed, anchors], crs, metres_per_unit)
    surveys, anchors = [one.in_system(*system) for one in surveys], anchors.in_system(*system)
    if surveys:
        require_fit(anchors.anchors, Survey.joined(surveys))
    else:
        require_spread(anchors.anchors, anchors.frame())
    return surveys, anchors


def _one_system(
    placed: Sequence[Survey | AnchorList], crs: str | None, metres_per_unit: float | None
) -> tuple[str | None, Unit | None]:
    """The system or the unit that the user names, or else the one that the files imply."""
    if not placed:
        return None, METRES
    if crs is None and len({one.crs for one in placed}) > 1:
        raise InputError("The files imply different coordinate systems: name theirs with --crs.")
    crs = placed[0].crs if crs is None else crs_name(crs)
    if crs and metres_per_unit is not None:
        raise InputError(f"--metres-per-unit is for local coordinates, and these are in {crs}.")
    return crs, None if crs else _one_unit([one.unit for one in placed], metres_per_unit)


def _one_unit(units: Sequence[Unit | None], metres_per_unit: float | None) -> Unit:
    """Positions will be in it."""
    lengths = [unit for unit in units if unit and unit.metres]
    if metres_per_unit is not None:
        if not 0 < metres_per_unit < math.inf:
            raise InputError("--metres-per-unit takes a number above 0, such as 0.3048 for feet.")
        given = unit_of(metres_per_unit)
        if len(lengths) == len(units) and given not in lengths:
            raise InputError(
                f"The header says that x and y are in {lengths[0].name}, and --metres-per-unit"
                f" that they are in {given.name}: drop whichever is wrong."
            )
        return given
    if PIXELS in units:
        raise InputError(
            "The survey's x and y are in pixels: pass the width of one to --metres-per-unit, such"
            " as 0.05 for a plan with 20 pixels to a metre."
        )
    if None in units and (others := [unit for unit in lengths if unit != METRES]):
        raise InputError(
            f"One file is in {others[0].name}, and another does not name its unit: give that with"
            " --metres-per-unit, which is 1 for metres and 0.3048 for feet."
        )
    return lengths[0] if lengths else METRES
