"""The names of things in Redis."""

from dataclasses import dataclass
from datetime import date
from urllib.parse import quote


def sites_key(prefix: str) -> str:
    """The set of sites. No site's tag can be '@', which quoting would escape."""
    return f"{prefix}:{{@}}:sites"


def heartbeats_key(prefix: str, kind: str) -> str:
    """A hash from the name of each process of one kind to its status."""
    return f"{prefix}:{{@}}:{kind}"


def worker_sites_key(prefix: str, digest: str) -> str:
    """The sites' statuses, of each worker whose heartbeat gives that digest of them."""
    return f"{prefix}:{{@}}:worker-sites:{digest}"


def change_mark_key(prefix: str) -> str:
    """A random value, which is replaced after each change to any site's pointers or plan."""
    return f"{prefix}:{{@}}:change-mark"


def retired_key(prefix: str) -> str:
    """The set of sites that workers are to drop. A pointer that is merely gone drops nothing."""
    return f"{prefix}:{{@}}:retired"


def planned_key(prefix: str) -> str:
    """The set of sites that have a plan."""
    return f"{prefix}:{{@}}:planned"


def forgotten_key(prefix: str) -> str:
    """A sorted set of the digests of forgotten devices' ids, by when they were forgotten."""
    return f"{prefix}:{{@}}:forgotten"


def mqtt_sessions_key(prefix: str) -> str:
    """A sorted set of the API's MQTT client ids, by when each had last caught up."""
    return f"{prefix}:{{@}}:mqtt-sessions"


def samples_pattern(prefix: str) -> str:
    """Matches every site's `SiteKeys.sample`."""
    return f"{prefix}:{{*}}:sample"


@dataclass(frozen=True)
class SiteKeys:
    """A site's keys share a hash tag, so in a cluster one script can change several."""

    prefix: str
    site: str

    def _key(self, name: str) -> str:
        return f"{self.prefix}:{{{quote(self.site, safe='')}}}:{name}"

    @property
    def active(self) -> str:
        """The live version's id."""
        return self._key("active")

    @property
    def earlier(self) -> str:
        """The ids that were live before it, the latest first."""
        return self._key("earlier")

    @property
    def versions(self) -> str:
        """A hash from id to record. A version exists once it is in here."""
        return self._key("versions")

    @property
    def unfinished(self) -> str:
        """As `versions`, for those that are being published or removed."""
        return self._key("unfinished")

    @property
    def refusals(self) -> str:
        """A hash from id to the gate's refusal, which outlasts a pruned version."""
        return self._key("refusals")

    @property
    def history(self) -> str:
        return self._key("history")

    @property
    def shadow(self) -> str:
        return self._key("shadow")

    @property
    def plan(self) -> str:
        """A hash of the plan and its revision."""
        return self._key("plan")

    @property
    def retraining(self) -> str:
        """How far the retraining that is under way has come."""
        return self._key("retraining")

    @property
    def retrained(self) -> str:
        """The result of the last one."""
        return self._key("retrained")

    @property
    def runs(self) -> str:
        """A list of how the latest retrainings ended, the latest first."""
        return self._key("runs")

    @property
    def surveyed(self) -> str:
        """When the survey page last changed what is trained."""
        return self._key("surveyed")

    @property
    def sample(self) -> str:
        """A hash of recent scans."""
        return self._key("sample")

    def image(self, id_: str) -> str:
        return self._key(f"image:{id_}")

    def fixed_tag(self, digest: str) -> tuple[str, str]:
        """A hash of its errors, and a list of its latest scans."""
        return self._key(f"fixed-tag:{digest}:errors"), self._key(f"fixed-tag:{digest}:scans")

    def tap(self, device_digest: str) -> str:
        return self._key(f"tap:{device_digest}")

    def report(self, version: str) -> str:
        return self._key(f"report:{version}")

    def drift(self, day: date) -> str:
        return self._key(f"drift:{day}")

    def chunk(self, version: str, file: str, number: int) -> str:
        return self._key(f"chunk:{version}:{file}:{number}")
