"""A simulated tag, which a test carries about while it posts scans to the API."""

import threading
from contextlib import suppress

import requests

from schemas.times import now_ms
from tests.support import eventually


class Tag:
    """Set `at` to move it. Each of its scans is in `sent`, with where it was taken."""

    def __init__(self, url, name, simulated_site, period_s=0.2, *, has_receivers=False, **query):
        self.name, self.period_s, self.at, self.sent = name, period_s, (1.0, 1.0), []
        self.state = "scanning"
        """Or "repeating", "weak", "silent", or "late": it keeps its scans until it scans again."""
        self.has_receivers = has_receivers
        """Whether the site's access points report it, one by one, in place of its own scans."""
        self._url, self._query, self._site = f"{url}/v1/scans", query, simulated_site
        self._stopped, self._thread = threading.Event(), threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()

    def scans_again(self, times=1):
        """Returns once it has taken that many scans that began after this call."""
        wanted = len(self.sent) + times + 1
        eventually(lambda: len(self.sent) >= wanted)

    def was_at(self, time_s):
        return min(self.sent, key=lambda one: abs(one[0]["time"] - time_s))[1]

    def _run(self):
        wifi, kept = {}, []
        with requests.Session() as session:
            session.trust_env = False
            while not self._stopped.wait(self.period_s):
                at, state = self.at, self.state
                if state == "silent":
                    continue
                if state != "repeating":
                    wifi = self._site.wifi_at(*at)
                if state == "weak":
                    wifi = dict([*wifi.items()][:1])
                scan = {"device_id": self.name, "time": now_ms() / 1000, "wifi": wifi}
                kept += _sightings(scan) if self.has_receivers else [scan]
                self.sent.append((scan, at))
                with suppress(requests.ConnectionError):
                    if state != "late" and session.post(self._url, params=self._query, json=kept):
                        kept = []


def _sightings(scan):
    about = {"device_id": scan["device_id"], "time": scan["time"]}
    return [about | {"receiver": name, "rssi": dbm} for name, dbm in scan["wifi"].items()]
