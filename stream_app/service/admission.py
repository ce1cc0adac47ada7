"""Holding scans until their site's model has loaded, without holding up other devices."""

import math
from collections.abc import Collection

from schemas.forms.find3 import site_among
from stream_app.records import DecodedRecord
from stream_app.settings import Settings

# Past either of these limits the wait ends early, which bounds the memory that it takes.
MAX_WAITING_SCANS = 50_000
MAX_WAITING_BYTES = 32 * 1024 * 1024
MAX_REMEMBERED_SITES = 10_000
"""A record can name any site. Names beyond this many are not waited for."""


class Admission:
    """A site is waited for once. A device's later scans queue behind its waiting one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._deadlines: dict[str, float] = {}
        self._loaded: Collection[str] = ()
        self.clear()

    def clear(self) -> None:
        """Drops the scans. None was committed, so their partition's next owner reads them."""
        self._scans: list[DecodedRecord] = []
        self._bytes = 0
        self._awaited_sites: set[str] = set()
        self._devices: set[tuple[int, str]] = set()
        self.first_offsets: dict[int, int] = {}
        """Of the waiting scans, by partition. No commit may pass these."""

    def admit(
        self, scans: list[DecodedRecord], loaded: Collection[str], now: float
    ) -> list[DecodedRecord]:
        """Those scans, new or waiting, that are to be answered or refused now, in order.

        `loaded` must be replaced and not changed, since only another one is looked through.
        """
        if len(self._scans) > MAX_WAITING_SCANS or self._bytes > MAX_WAITING_BYTES:
            self._deadlines |= dict.fromkeys(self._awaited_sites, -math.inf)
        # A site that has loaded may be an awaited one under another spelling.
        is_new_site = loaded is not self._loaded and any(one not in self._loaded for one in loaded)
        self._loaded = loaded
        if is_new_site or any(now >= self._deadlines[site] for site in self._awaited_sites):
            scans = self._scans + scans
            self.clear()
        due = []
        for scan in scans:
            if scan.scan.find3_family:
                scan.site = site_among(scan.scan, self._settings.sites or loaded) or scan.site
            if scan.site not in loaded and now < self._deadline(scan.site, now):
                self._awaited_sites.add(scan.site)
                self._hold(scan)
            elif self._devices and (scan.record.partition, scan.scan.device_id) in self._devices:
                self._hold(scan)
            else:
                due.append(scan)
        return due

    def _deadline(self, site: str, now: float) -> float:
        if site not in self._deadlines:
            if not self._settings.serves(site) or len(self._deadlines) >= MAX_REMEMBERED_SITES:
                return -math.inf
            self._deadlines[site] = now + self._settings.site_wait_s
        return self._deadlines[site]

    def _hold(self, scan: DecodedRecord) -> None:
        record = scan.record
        if not self._scans or self._scans[-1].record is not record:
            self._bytes += len(record.value or b"") + len(record.key or b"")
        self._scans.append(scan)
        self._devices.add((record.partition, scan.scan.device_id))
        # A merged scan has its first sighting's offset, so offsets do not come in order.
        first = self.first_offsets.get(record.partition, record.offset)
        self.first_offsets[record.partition] = min(first, record.offset)
