"""A site's plan in a backup's folder, and back."""

import logging
from pathlib import Path

from stream_app.errors import ModelError
from stream_app.registry.fixed_tag import MAX_FIXED_TAGS
from stream_app.registry.forgotten import ForgottenDevices
from stream_app.registry.plans import SitePlans, image_id
from stream_app.registry.site_plan import SitePlan
from stream_app.settings import Settings
from trainer.atomic import replace_file

log = logging.getLogger(__name__)


def save_plan(
    folder: Path, plans: SitePlans, site: str, before: SitePlan | None
) -> SitePlan | None:
    """Saves its images, and gives what the backup's index should hold."""
    if not (plan := plans.get(site)).revision:
        return before
    for id_ in plan.images:
        if _saved_image(folder, id_) is None:
            replace_file(folder / "plans" / id_, plans.image(site, id_))
    if before and not before.has_content_of(plan):  # Redis may have lost it, and had a new one.
        content = before.model_dump_json(indent=2).encode()
        replace_file(folder / "plans" / "earlier" / f"{image_id(content)}.json", content)
    return plan


def restore_plan(folder: Path, settings: Settings, site: str, plan: SitePlan | None) -> None:
    """The site's own fixed tags stay, and no device that has been forgotten comes back as one."""
    if plan is None:
        return
    plans, forgotten = SitePlans(settings), ForgottenDevices(settings)
    current = plans.get(site)
    if current.is_drawn and not current.has_content_of(plan):
        log.warning("Site %r keeps the plan that it has.", site)
        return
    tags = current.fixed_tags + [
        tag
        for tag in plan.fixed_tags
        if not any(own.is_device(tag.device_id) for own in current.fixed_tags)
        and not any(map(forgotten.until, tag.spellings))
    ]
    for id_ in plan.images:
        if (content := _saved_image(folder, id_)) is None:
            raise ModelError(f"The plan of site {site!r} lacks its image plans/{id_}.")
        plans.add_image(site, content)
    kept = {"revision": current.revision, "fixed_tags": tags[:MAX_FIXED_TAGS]}
    plans.put(site, plan.model_copy(update=kept))


def _saved_image(folder: Path, id_: str) -> bytes | None:
    path = folder / "plans" / id_
    content = path.read_bytes() if path.exists() else b""
    return content if image_id(content) == id_ else None
