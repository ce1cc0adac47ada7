"""The registry as a folder, and back."""

import logging
from collections.abc import Collection, Container, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from stream_app.engine.model.files import Model, require_no_model
from stream_app.errors import InputError, ModelError
from stream_app.registry import Change, Refusal, Registry
from stream_app.registry.plans import SitePlans
from stream_app.registry.site_plan import SitePlan
from stream_app.registry.store import REPORT_FILES
from stream_app.settings import Settings
from stream_app.text import known_sites
from trainer.atomic import remove_drafts, replace_file
from trainer.releases.plan_backup import restore_plan, save_plan

log = logging.getLogger(__name__)

INDEX, LOCK = "registry.json", "registry.lock"
VersionId = Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]


class _SavedSite(BaseModel):
    live: VersionId | None
    earlier: list[VersionId]
    published_at: dict[VersionId, datetime]
    history: list[Change]
    refusals: dict[VersionId, Refusal] = Field(default_factory=dict)
    plan: SitePlan | None = None


class _BackupIndex(BaseModel):
    format_version: Literal[1] = 1
    sites: dict[str, _SavedSite] = Field(default_factory=dict)


_NOTHING_SAVED = _SavedSite(live=None, earlier=[], published_at={}, history=[])


class Counts(NamedTuple):
    versions: int
    plans: int

    def __str__(self) -> str:
        return f"{self.versions} versions" + f" and {self.plans} site plans" * bool(self.plans)

    @classmethod
    def of(cls, sites: Collection[_SavedSite]) -> Self:
        versions = sum(len(site.published_at) for site in sites)
        return cls(versions, sum(site.plan is not None for site in sites))


def export_to(folder: Path, settings: Settings, only: str | None) -> Counts:
    """It only adds: what an earlier backup in the folder holds stays, whatever Redis has lost."""
    require_no_model(folder)
    registry, plans = Registry(settings), SitePlans(settings)
    known = sorted({*registry.sites(), *(planned := plans.sites())})
    if only and only not in known:
        raise InputError(f"Redis has no site {only!r} to export. {known_sites(known)}")
    sites = [
        one for one in known if only in {None, one} and (one in planned or registry.versions(one))
    ]
    if not sites:
        raise InputError("Redis holds no version to export, so the folder was left as it is.")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK):
        remove_drafts(folder)
        index = _read_index(folder) if (folder / INDEX).exists() else _BackupIndex()
        failures = []
        for name in sites:
            before = index.sites.get(name, _NOTHING_SAVED)
            try:
                index.sites[name] = saved = _exported(folder, registry, name, before)
                saved.plan = save_plan(folder, plans, name, before.plan)
            except ModelError as error:  # One site's damage must not cost the others their backup.
                failures.append(f"Site {name!r} was not exported. {error}")
        replace_file(folder / INDEX, index.model_dump_json(indent=2).encode())
    if failures:
        raise ModelError(" ".join(failures))
    return Counts.of([index.sites[name] for name in sites])


def _exported(folder: Path, registry: Registry, name: str, before: _SavedSite) -> _SavedSite:
    # The pointer is read first, so that its version is among those listed after it.
    live, changes = registry.active(name), registry.history(name)
    if live is None and name not in registry.retired():
        live = before.live
    saved = dict(before.published_at)
    for record in registry.versions(name):
        try:
            _save(folder, registry, name, record.version)
            saved[record.version] = record.published_at
        except ModelError as error:
            if record.version == live:
                raise
            log.warning("%s It is left out.", error)
    if live and live not in saved:
        raise ModelError(f"Its live version, {live}, is missing.")
    known = {change.model_dump_json() for change in before.history}
    history = [*before.history, *(one for one in changes if one.model_dump_json() not in known)]
    return _SavedSite(
        live=live,
        earlier=_earlier(history, live, saved),
        published_at=saved,
        history=history,
        refusals=before.refusals | registry.refusals(name),
        plan=before.plan,
    )


def _earlier(history: Sequence[Change], live: str | None, saved: Container[str]) -> list[str]:
    """Where rollbacks would lead, the next first, had Redis kept the whole history."""
    promoted: list[str] = []
    for change in history:
        if change.action == "rollback":
            while promoted and promoted.pop() != change.version:
                pass
        promoted.append(change.version)
    kept = (version for version in reversed(promoted) if version in saved)
    return [version for version, _ in groupby([live or "", *kept])][1:]


def _save(folder: Path, registry: Registry, site: str, version: str) -> None:
    try:
        _saved_model(folder, version)
    except ModelError:
        for name, content in registry.fetch(site, version).files.items():
            replace_file(folder / "models" / version / name, content)
    for name, content in registry.report(site, version).items():
        replace_file(folder / "reports" / version / name, content)


def _saved_model(folder: Path, version: str) -> Model:
    model = Model.read(folder / "models" / version)
    if model.version != version:
        raise ModelError(f"The backup's folder {version} holds another model.")
    return model


def import_from(folder: Path, settings: Settings, only: str | None) -> Counts:
    """A site that has a live version or a plan keeps it, and only gains the versions."""
    saved, registry = _read_index(folder).sites, Registry(settings)
    sites = {name: site for name, site in saved.items() if only in {None, name}}
    if not sites:
        raise InputError(f"The backup in {folder} has no site {only!r}. {known_sites(saved)}")
    versions = [(name, version) for name, site in sites.items() for version in site.published_at]
    failures = []
    # Live versions go first, so that every site serves even if Redis has no room for the rest.
    for name, version in sorted(versions, key=lambda one: one[1] != sites[one[0]].live):
        try:
            _import_version(folder, registry, name, sites[name], version)
        except ModelError as error:
            failures.append(str(error))
    restored = len(versions) - len(failures)
    lost_plans = []
    for name, site in sites.items():
        try:
            restore_plan(folder, settings, name, site.plan)
        except ModelError as error:
            lost_plans.append(str(error))
    if failures:
        raise ModelError(
            f"Only {restored} of {len(versions)} versions were imported. {failures[0]}"
        )
    if lost_plans:
        raise ModelError(f"Every version was imported. {' '.join(lost_plans)}")
    return Counts.of(sites.values())


def _import_version(
    folder: Path, registry: Registry, name: str, site: _SavedSite, version: str
) -> None:
    if refusal := site.refusals.get(version):
        registry.refuse(name, version, refusal)
    paths = (folder / "reports" / version / file for file in REPORT_FILES)
    report = {path.name: path.read_bytes() for path in paths if path.exists()}
    registry.publish(name, _saved_model(folder, version), report, site.published_at[version])
    if version == site.live and not registry.restore(name, version, site.earlier, site.history):
        log.warning("Site %r keeps its live version, %s.", name, registry.active(name))


def _read_index(folder: Path) -> _BackupIndex:
    try:
        return _BackupIndex.model_validate_json((folder / INDEX).read_bytes())
    except (FileNotFoundError, ValidationError):
        raise InputError(
            f"{folder} is no backup that this Wayfix can read: see its {INDEX}."
        ) from None
