"""Storing each site's plan, and its floors' images."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256

from pydantic import ValidationError

from stream_app.errors import ConflictError, InputError, ModelError
from stream_app.registry.connection import text
from stream_app.registry.fixed_tag import FIXED_TAGS, FixedTag, tags_in
from stream_app.registry.keys import planned_key
from stream_app.registry.mirror import Mirror, Mirrored
from stream_app.registry.site_plan import SitePlan

UNUSED_IMAGE_KEPT = timedelta(hours=1)
"""From its upload until a plan names it, and after the last plan that did."""
_CHANGED = "Someone else has changed the site's plan: load it again."

# The keys after the first are the images that it names, and then those that it no longer does,
# and then the records of the fixed tags that it has dropped. Workers read `fixed_tags` alone.
_PUT = """
local expected, revision, plan, fixed_tags, named, images, kept_s = unpack(ARGV)
if (redis.call('HGET', KEYS[1], 'revision') or '0') ~= expected then return 'changed' end
for at = 2, named + 1 do if redis.call('EXISTS', KEYS[at]) == 0 then return 'no image' end end
for at = 2, named + 1 do redis.call('PERSIST', KEYS[at]) end
for at = named + 2, images + 1 do redis.call('EXPIRE', KEYS[at], kept_s) end
for at = images + 2, #KEYS do redis.call('UNLINK', KEYS[at]) end
redis.call('HSET', KEYS[1], 'revision', revision, 'plan', plan, 'fixed_tags', fixed_tags)
return 'stored'
"""
_ADD_IMAGE = """
local is_named = redis.call('TTL', KEYS[1]) == -1
redis.call('SET', KEYS[1], ARGV[1])
if not is_named then redis.call('EXPIRE', KEYS[1], ARGV[2]) end
"""


def image_id(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]


class SitePlans(Mirrored):
    def sites(self) -> list[str]:
        return [*self.revisions()]

    def revisions(self) -> Mapping[str, int]:
        """By site, for those that have a plan."""
        return self.revisions_mirror().current()

    def revisions_mirror(self) -> Mirror[int]:
        """As `revisions`, for whoever asks again and again."""
        return Mirror(self._settings, planned_key(self._prefix), self._revisions_at)

    def _revisions_at(self, sites: Sequence[str]) -> dict[str, int]:
        with self._redis() as redis, redis.pipeline(transaction=False) as pipeline:
            for site in sites:
                pipeline.hget(self._keys(site).plan, "revision")
            found = zip(sites, pipeline.execute(), strict=True)
        return {site: int(revision) for site, revision in found if revision}

    def get(self, site: str) -> SitePlan:
        """An empty one if the site has none."""
        with self._redis() as redis:
            stored = redis.hget(self._keys(site).plan, "plan")
        try:
            return SitePlan.model_validate_json(stored) if stored else SitePlan()
        except ValidationError:
            raise ModelError(f"The plan of site {site!r} is damaged.") from None

    def put(self, site: str, plan: SitePlan) -> SitePlan:
        """In place of the revision that it names. Its images must have been added."""
        keys, before = self._keys(site), self.get(site)
        if before.revision != plan.revision:
            if before.revision and before.has_content_of(plan):  # A repeat, whose reply was lost.
                return before
            raise ConflictError(_CHANGED)
        stored = plan.model_copy(update={"revision": plan.revision + 1})
        images = [*plan.images, *before.images.keys() - plan.images.keys()]
        dropped = self._records_of(site, before) - self._records_of(site, plan)
        names = keys.plan, *map(keys.image, images), *dropped
        content = stored.model_dump_json(), FIXED_TAGS.dump_json(plan.fixed_tags)
        values = plan.revision, stored.revision, *content, len(plan.images), len(images)
        with self._changing() as redis:
            redis.sadd(planned_key(self._prefix), site)
            kept_s = UNUSED_IMAGE_KEPT // timedelta(seconds=1)
            outcome = text(redis.eval(_PUT, len(names), *names, *values, kept_s))
        if outcome == "changed":
            raise ConflictError(_CHANGED)
        if outcome == "no image":
            raise InputError("The plan names an image that the site lacks: upload it again.")
        return stored

    def change_fixed_tags(
        self, site: str, change: Callable[[list[FixedTag]], list[FixedTag]]
    ) -> bool:
        """Whatever else is being changed meanwhile. False if they stay as they are."""
        while True:
            plan = self.get(site)
            if (tags := change(plan.fixed_tags)) == plan.fixed_tags:
                return False
            with suppress(ConflictError):
                self.put(site, plan.model_copy(update={"fixed_tags": tags}))
                return True

    def remove_fixed_tag(self, site: str, device_id: str) -> bool:
        """With its errors and scans. False if it is none."""
        return self.change_fixed_tags(
            site, lambda tags: [tag for tag in tags if not tag.is_device(device_id)]
        )

    def forget_fixed_tag(self, device_id: str) -> list[str]:
        """Removes it at every site, and gives those that had it."""
        sites = self.sites()
        with self._redis() as redis:
            named = [redis.hget(self._keys(site).plan, "fixed_tags") for site in sites]
        return [
            site
            for site, tags in zip(sites, named, strict=True)
            if any(tag.is_device(device_id) for tag in tags_in(tags))
            and self.remove_fixed_tag(site, device_id)
        ]

    def add_image(self, site: str, content: bytes) -> None:
        key, kept_s = self._keys(site).image(image_id(content)), UNUSED_IMAGE_KEPT.total_seconds()
        with self._redis() as redis:
            redis.eval(_ADD_IMAGE, 1, key, content, int(kept_s))

    def image(self, site: str, id_: str) -> bytes:
        with self._redis() as redis:
            content: bytes | None = redis.get(self._keys(site).image(id_))
        if content is None or image_id(content) != id_:
            raise ModelError(f"An image in the plan of site {site!r} is missing or damaged.")
        return content

    def erase(self, site: str) -> None:
        keys, plan = self._keys(site), self.get(site)
        with self._changing() as redis:
            redis.unlink(keys.plan, *map(keys.image, plan.images), *self._records_of(site, plan))
            redis.srem(planned_key(self._prefix), site)

    def _records_of(self, site: str, plan: SitePlan) -> set[str]:
        return {key for tag in plan.fixed_tags for key in self._keys(site).fixed_tag(tag.digest)}
