"""What `wayfix versions` prints, as text or as JSON."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from stream_app.registry import Fleet, Refusal, Registry
from stream_app.registry.fleet import SiteStatus
from stream_app.registry.store import Version
from stream_app.text import printable
from trainer.commands.summaries import describe_scores


class VersionList(NamedTuple):
    records: list[Version]
    live: str | None
    shadow: str | None
    refusals: Mapping[str, Refusal]
    workers: Mapping[str, SiteStatus]

    @classmethod
    def of(cls, registry: Registry, fleet: Fleet, site: str) -> Self:
        records, workers = registry.versions(site), fleet.workers(site)
        live, shadow = registry.wanted().get(site, (None, None))
        return cls(records, live, shadow and shadow.version, registry.refusals(site), workers)

    def as_json(self) -> list[dict[str, object]]:
        return [
            one.model_dump(exclude={"chunk_bytes", "file_bytes"}) | self._standing(one.version)
            for one in self.records
        ]

    def lines(self) -> Iterator[str]:
        for one in self.records:
            tuned = (
                "unsurveyed: it rests on its anchors"
                if one.unsurveyed
                else f"{describe_scores(one.scores)} in tuning on {one.tuned_on}"
            )
            yield (
                f"{one.version}  {self._role(one.version):7}"
                f"  {one.published_at:%Y-%m-%d %H:%M:%S} UTC  {one.recipe:7}  {tuned}"
            )
            if refusal := self.refusals.get(one.version):
                yield printable(
                    f"  Refused on {refusal.at:%Y-%m-%d}, against {refusal.live}: {refusal.why}."
                )
        for name, status in self.workers.items():
            shadowing = f", and shadows {status.shadowing}" if status.shadowing else ""
            yield f"Worker {name} serves {status.serving or 'nothing'}{shadowing}."
            for version, why in status.refused.items():
                yield f"  It has refused {version}. {why}"

    def _role(self, version: str) -> str:
        if version == self.live:
            return "live"
        return "shadow" if version == self.shadow else "refused" * (version in self.refusals)

    def _standing(self, version: str) -> dict[str, object]:
        workers = self.workers.items()
        return {
            "active": version == self.live,
            "shadow": self._role(version) == "shadow",
            "refusal": self.refusals.get(version),
            "workers": [name for name, one in workers if one.serving == version],
            "refused_by": {name: why for name, one in workers if (why := one.refused.get(version))},
        }
