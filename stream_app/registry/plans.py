"""Storing each site's plan, and its floors' images."""

from datetime import timedelta
from hashlib import sha256

from pydantic import ValidationError

from stream_app.errors import ConflictError, InputError, ModelError
from stream_app.registry.connection import Connection, text
from stream_app.registry.keys import planned_key
from stream_app.registry.site_plan import SitePlan

UNUSED_IMAGE_KEPT = timedelta(hours=1)
"""From its upload until a plan names it, and after the last plan that did."""
_CHANGED = "Someone else has changed the site's plan: load it again."

# The keys after the first are the images that it names, and then those that it no longer does.
_PUT = """
local expected, revision, plan, named, kept_s = unpack(ARGV)
if (redis.call('HGET', KEYS[1], 'revision') or '0') ~= expected then return 'changed' end
for at = 2, named + 1 do if redis.call('EXISTS', KEYS[at]) == 0 then return 'no image' end end
for at = 2, named + 1 do redis.call('PERSIST', KEYS[at]) end
for at = named + 2, #KEYS do redis.call('EXPIRE', KEYS[at], kept_s) end
redis.call('HSET', KEYS[1], 'revision', revision, 'plan', plan)
return 'stored'
"""
_ADD_IMAGE = """
local is_named = redis.call('TTL', KEYS[1]) == -1
redis.call('SET', KEYS[1], ARGV[1])
if not is_named then redis.call('EXPIRE', KEYS[1], ARGV[2]) end
"""


def image_id(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]


class SitePlans(Connection):
    def sites(self) -> list[str]:
        return [*self.revisions()]

    def revisions(self) -> dict[str, int]:
        """By site, for those that have a plan."""
        with self._redis() as redis, redis.pipeline(transaction=False) as pipeline:
            sites = sorted(map(text, redis.smembers(planned_key(self._prefix))))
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
        names = keys.plan, *map(keys.image, images)
        values = plan.revision, stored.revision, stored.model_dump_json(), len(plan.images)
        with self._redis() as redis:
            redis.sadd(planned_key(self._prefix), site)
            kept_s = UNUSED_IMAGE_KEPT // timedelta(seconds=1)
            outcome = text(redis.eval(_PUT, len(names), *names, *values, kept_s))
        if outcome == "changed":
            raise ConflictError(_CHANGED)
        if outcome == "no image":
            raise InputError("The plan names an image that the site lacks: upload it again.")
        return stored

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
        keys = self._keys(site)
        with self._redis() as redis:
            redis.unlink(keys.plan, *map(keys.image, self.get(site).images))
            redis.srem(planned_key(self._prefix), site)
