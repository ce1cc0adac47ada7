"""What a retraining knows of its site besides the labels: from its plan and its live version."""

from collections.abc import Sequence

from stream_app.engine.model.files import Model
from stream_app.registry.site_plan import SitePlan
from trainer.surveys.drawn import crs_of, drawn_outlines, unit_m_of
from trainer.surveys.facts import SiteFacts
from trainer.training.record import TrainingRecord


def first_facts(plan: SitePlan, denied: Sequence[str]) -> SiteFacts:
    return SiteFacts(crs_of(plan, None), denied, drawn_outlines(plan), anchors=plan.anchors or ())


def next_facts(plan: SitePlan, live: Model, denied: Sequence[str]) -> SiteFacts:
    """With no plan, as when Redis has lost it, all stays as the live version has it."""
    frame, record = live.manifest.frame, TrainingRecord.of(live)
    crs, outlines = frame.crs, record.outlines
    if plan.is_drawn:
        crs, drawn = crs_of(plan, frame), drawn_outlines(plan)
        names = {one.zone for one in drawn}
        outlines = [one for one in outlines if not (one.is_drawn or one.zone in names)] + drawn
    denied, anchors = sorted({*record.denied, *denied}), plan.anchors_over(record.anchors)
    return SiteFacts(crs or "local", denied, outlines, None if crs else unit_m_of(frame), anchors)


def has_other_anchors(facts: SiteFacts, live: Model) -> bool:
    """A site of zones alone has no use for any."""
    return live.manifest.has_coordinates and {*facts.anchors} != {*TrainingRecord.of(live).anchors}


def redrawn_zones(facts: SiteFacts, live: Model) -> dict[str, str] | None:
    """As `LabelStore.rezoned`. None if the live version has these very zones and this system."""
    old = {one.model_dump_json(): one.zone for one in TrainingRecord.of(live).outlines}
    new = {one.model_dump_json() for one in facts.outlines}
    is_same_crs = facts.crs == (live.manifest.frame.crs or "local")
    if new == old.keys() and (is_same_crs or not live.manifest.has_coordinates):
        return None
    return {zone: "" for outline, zone in old.items() if outline not in new}
