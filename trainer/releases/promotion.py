"""Publishing a model, and making it live if it passes the gate."""

from collections.abc import Mapping
from pathlib import Path

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.errors import InputError, ModelError
from stream_app.registry import Registry
from stream_app.registry.store import REPORT_FILES
from stream_app.settings import Settings
from trainer.labels.store import LabelStore
from trainer.releases.gate.checks import pass_gate, standing_refusal
from trainer.releases.gate.evidence import SiteEvidence
from trainer.releases.gate.verdict import Verdict
from trainer.releases.live_site import LiveSite
from trainer.surveys.survey import Survey


def read_report(folder: Path | None, model: Model) -> dict[str, bytes] | None:
    if folder is None:
        return None
    files = {name: (folder / name).read_bytes() for name in REPORT_FILES}
    if f'"model": "{model.version}"'.encode() not in files["report.json"]:
        raise InputError(f"The report in {folder} is not of version {model.version}.")
    return files


def publish(
    settings: Settings, site: str, model: Model, report: Mapping[str, bytes] | None = None
) -> Engine:
    """Only a model that works is stored."""
    engine = Engine(model, "cpu", "exact")
    Registry(settings).publish(site, model, report)
    return engine


def promote(
    settings: Settings,
    site: str,
    candidate: Engine,
    *,
    force: bool = False,
    gate_on: Survey | None = None,
    why: str = "",
) -> str:
    """Says what was checked. Forcing skips the gate, never the checks of integrity."""
    registry, version = Registry(settings), candidate.version
    live, verdict = registry.active(site), None
    if live != version and not force:
        verdict = (
            _against(live, settings, site, candidate, gate_on)
            if live
            else standing_refusal(registry, site, version)
        )
    if verdict and verdict.objections:
        raise InputError(verdict.refusal(version))
    why_unchecked = "it was forced" if force else "there is no other live version"
    checked = (
        verdict.summary() if verdict else f"{why_unchecked}, so only its integrity was checked"
    )
    registry.activate(site, version, live, "; ".join(filter(None, [why, checked])))
    return checked


def _against(
    version: str, settings: Settings, site: str, candidate: Engine, gate_on: Survey | None
) -> Verdict:
    registry, store = Registry(settings), LabelStore(settings.labels_dir, site)
    try:
        engine = Engine(model := registry.fetch(site, version), "cpu", "exact")
    except ModelError as error:
        raise InputError(f"{str(error)[:-1]}; promote with --force to replace it.") from error
    live = LiveSite.of(model, engine, store.imports(), (), store.rezoned())
    evidence = SiteEvidence.of(settings, site, registry.fetch(site, candidate.version), live)
    return pass_gate(registry, site, candidate, live, evidence, gate_on=gate_on)
