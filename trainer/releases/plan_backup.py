"""A site's plan in a backup's folder, and back."""

import logging
from pathlib import Path

from stream_app.errors import ModelError
from stream_app.registry.plans import SitePlans, image_id
from stream_app.registry.site_plan import SitePlan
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


def restore_plan(folder: Path, plans: SitePlans, site: str, plan: SitePlan | None) -> None:
    if plan is None:
        return
    current = plans.get(site)
    if (current.floors or current.zones or current.anchors) and not current.has_content_of(plan):
        log.warning("Site %r keeps the plan that it has.", site)
        return
    for id_ in plan.images:
        if (content := _saved_image(folder, id_)) is None:
            raise ModelError(f"The plan of site {site!r} lacks its image plans/{id_}.")
        plans.add_image(site, content)
    plans.put(site, plan.model_copy(update={"revision": current.revision}))


def _saved_image(folder: Path, id_: str) -> bytes | None:
    path = folder / "plans" / id_
    content = path.read_bytes() if path.exists() else b""
    return content if image_id(content) == id_ else None
