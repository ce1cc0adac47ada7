"""One site's scans from a file of traffic, in which a bad record is no reason to stop."""

from collections.abc import Iterator

from schemas import Scan
from schemas.forms.find3 import site_among
from stream_app.errors import InputError
from stream_app.records import DecodedRecord
from stream_app.text import SITES_SHOWN, some_of
from trainer.surveys.files.merging import RowMerger
from trainer.surveys.files.scan_file import ScanFile


def scans_of_site(file: ScanFile, site: str | None) -> Iterator[list[Scan]]:
    """In batches. With a site, the scans that name another are left out."""
    named, taken, refused = set[str](), 0, 0
    for decoded in RowMerger().batches(file.decoded_batches()):
        scans = [one.scan for one in decoded if isinstance(one, DecodedRecord)]
        refused += len(decoded) - len(scans)
        if site:
            named.update(scan.site for scan in scans if scan.site)
            scans = [scan for scan in scans if site_among(scan, [site]) in {None, site}]
        if scans:
            taken += len(scans)
            yield scans
    if not taken:
        others = f" of site {site!r}, only of {some_of(sorted(named), SITES_SHOWN)}"
        raise InputError(f"{file.origin} holds no scans{others * bool(named)}.")
    if refused:
        file.origin.warn(f"Leaving out {refused:,} records that are no scans.")
