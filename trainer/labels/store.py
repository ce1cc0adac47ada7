"""A site's labelled scans on disk: a file for each import, and what has been done with them."""

import hashlib
import json
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout

from stream_app.engine.arrays import Hashes, Mask
from stream_app.errors import ConflictError
from trainer.atomic import remove_drafts, replace_file
from trainer.labels.corrections import Correction, chained
from trainer.labels.imports import (
    PLAIN_COLUMNS,
    Import,
    about_of,
    import_of,
    read_table,
    table_of,
    write_table,
)
from trainer.surveys.overlap import NO_IDS
from trainer.surveys.survey import Survey

REMOVED, HELD_BACK = "removed.parquet", "held-back.parquet"
LAST_RUN, REZONED = "last-run.txt", "rezoned.json"
T = TypeVar("T")


@dataclass(frozen=True)
class Selection:
    imports: frozenset[str] = frozenset()
    devices: frozenset[str] = frozenset()
    since: datetime | None = None
    until: datetime | None = None
    ids: Hashes | None = None

    def of(self, import_: Import) -> Mask:
        survey, time_s = import_.survey, import_.times_s()
        chosen = np.full(len(survey), not self.imports or import_.name in self.imports)
        if self.devices:
            chosen &= [device in self.devices for device in survey.device]
        if self.since:
            chosen &= time_s >= self.since.timestamp()
        if self.until:
            chosen &= time_s < self.until.timestamp()
        if self.ids is not None:
            chosen &= np.isin(survey.ids, self.ids)
        return chosen


def stored_sites(root: Path) -> list[str]:
    """Those that have had labels, as their folders spell them."""
    return [store.site for store in LabelStore.every(root)]


class LabelStore:
    def __init__(self, root: Path, site: str) -> None:
        readable = re.sub(r"[^\w-]", "_", site, flags=re.ASCII)[:40]
        self.site = site
        self.folder = root / f"{readable}-{hashlib.sha256(site.encode()).hexdigest()[:8]}"

    @classmethod
    def every(cls, root: Path) -> Iterator["LabelStore"]:
        """Their sites are as their folders spell them."""
        for imports in root.glob("*/imports"):
            store = cls(root, imports.parent.name.rpartition("-")[0])
            store.folder = imports.parent
            yield store

    @property
    def has_imports(self) -> bool:
        """Or has had any."""
        return (self.folder / "imports").exists()

    @contextmanager
    def locked(self, patience_s: float = 5) -> Iterator[None]:
        # Labels say where people were, so the folder is its owner's alone.
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        try:
            with FileLock(self.folder / "lock", timeout=patience_s):
                remove_drafts(self.folder)
                yield
        except Timeout:
            raise ConflictError(
                f"Another command is using the labels of site {self.site!r}."
            ) from None

    def imports(self, holding: Hashes | None = None) -> list[Import]:
        """The oldest first. Removed scans are left out, even if a crash left them in a file."""
        removed, found = self.removed_ids(), []
        for path in self._paths():
            is_wanted = holding is None or np.isin(_ids_in(path), holding).any()
            import_ = self.named(path.stem) if is_wanted else None
            if import_ and (kept := ~np.isin(import_.survey.ids, removed)).any():
                found.append(import_.with_only(kept))
        return found

    def fresh_part(self, survey: Survey, *, even_if_removed: bool) -> Survey | None:
        """The scans that are not stored yet, once each."""
        stored = np.concatenate([NO_IDS, *map(_ids_in, self._paths())])
        combine = np.setdiff1d if even_if_removed else np.union1d
        ids, first = np.unique(survey.ids, return_index=True)
        fresh = np.sort(first[~np.isin(ids, combine(stored, self.removed_ids()))])
        return survey.take(fresh) if len(fresh) else None

    def add(self, survey: Survey, source: str, *, even_if_removed: bool) -> Import | None:
        if (fresh := self.fresh_part(survey, even_if_removed=even_if_removed)) is None:
            return None
        now = datetime.now(UTC)
        suffix = hashlib.sha256(fresh.ids.tobytes()).hexdigest()[:8]
        import_ = Import(f"{now:%Y%m%d-%H%M%S}-{suffix}", source, now, fresh)
        removed = self.removed_ids()
        if restores := np.isin(removed, fresh.ids).any():
            self._erase_removed()
            if fresh.zone.any():  # They may have had other zones, or none.
                self._note_rezoned({})
        self._write(import_)
        if restores:  # Last, so that a crash cannot make scans look lost.
            self._write_ids(REMOVED, np.setdiff1d(removed, fresh.ids))
        return import_

    def named(self, name: str) -> Import | None:
        with suppress(FileNotFoundError):
            return import_of(read_table(self._path_of(name)), name)
        return None

    def changed_at(self) -> dict[str, int]:
        """When each import was last written."""
        return {path.stem: at for path, at in self._of_each(lambda path: path.stat().st_mtime_ns)}

    def put(self, name: str, source: str, survey: Survey | None, before: Import | None) -> None:
        """Makes one import hold exactly these scans. What `before` loses counts as removed."""
        removed = self.removed_ids()
        ids, first = np.unique(survey.ids if survey else NO_IDS, return_index=True)
        lost = np.setdiff1d(before.survey.ids if before else NO_IDS, ids)
        if len(lost):  # Noted first, so that a crash cannot make scans look lost.
            self._write_ids(REMOVED, removed := np.union1d(removed, lost))
        if survey and before and (zoned := Correction.of([before], survey, ["zone"])).changes_zones:
            self._note_rezoned(zoned.renamed_zones)
        if survey:
            added_at = before.added_at if before else datetime.now(UTC)
            self._write(Import(name, source, added_at, survey.take(np.sort(first))))
        else:
            self._path_of(name).unlink(missing_ok=True)
        if np.isin(ids, removed).any():
            self._write_ids(REMOVED, np.setdiff1d(removed, ids))

    def rename_zone(self, old: str, new: str) -> None:
        self._note_rezoned({old: new})
        for import_ in self.imports():
            if (is_named := import_.survey.zone == old).any():
                zone = np.where(is_named, new, import_.survey.zone)
                self._write(replace(import_, survey=replace(import_.survey, zone=zone)))

    def correct(self, survey: Survey, fields: Sequence[str] = PLAIN_COLUMNS) -> int:
        """Gives stored scans what the survey now says of them, and counts those that changed."""
        correction = Correction.of(self.imports(holding=survey.ids), survey, fields)
        if correction.changes_zones:
            self._note_rezoned(correction.renamed_zones)
        for import_ in correction.imports:
            self._write(import_)
        return correction.scans

    def remove(self, selection: Selection) -> int:
        chosen = [import_.survey.ids[selection.of(import_)] for import_ in self.imports()]
        ids = np.concatenate([NO_IDS, *chosen])
        # Noted first, so that a crash cannot make scans look lost.
        self._write_ids(REMOVED, np.union1d(self.removed_ids(), ids))
        self._erase_removed()
        return len(ids)

    def unname(self, device: str) -> int:
        """Gives its scans a random name, since training must still tell them from others'."""
        self._erase_removed()
        name, count = f"forgotten-{secrets.token_hex(4)}", 0
        for import_ in self.imports():
            if (is_own := import_.survey.device == device).any():
                devices = np.where(is_own, name, import_.survey.device)
                self._write(replace(import_, survey=replace(import_.survey, device=devices)))
                count += int(is_own.sum())
        return count

    def removed_ids(self) -> Hashes:
        return _ids_in(self.folder / REMOVED)

    def held_back_ids(self) -> Hashes:
        """By the last retraining."""
        return _ids_in(self.folder / HELD_BACK)

    def last_run(self) -> str:
        """Empty if there was none, or if zones have been corrected since."""
        path = self.folder / LAST_RUN
        return path.read_text() if path.exists() else ""

    def rezoned(self) -> dict[str, str] | None:
        """Each corrected zone's new name. None unless corrections are waiting to go live."""
        path = self.folder / REZONED
        return json.loads(path.read_text()) if path.exists() else None

    def note_run(self, digests: str, held_back: Hashes, *, promoted: bool) -> None:
        self._write_ids(HELD_BACK, held_back)
        replace_file(self.folder / LAST_RUN, digests.encode())
        if promoted:
            (self.folder / REZONED).unlink(missing_ok=True)

    def _note_rezoned(self, renamed: dict[str, str]) -> None:
        replace_file(self.folder / REZONED, json.dumps(chained(self.rezoned(), renamed)).encode())
        (self.folder / LAST_RUN).unlink(missing_ok=True)

    def _erase_removed(self) -> None:
        removed = self.removed_ids()
        for path in self._paths():
            gone = np.isin(_ids_in(path), removed)
            if gone.all():
                path.unlink()
            elif gone.any():
                write_table(path, read_table(path).filter(~gone))

    def _paths(self) -> list[Path]:
        added = self._of_each(lambda path: about_of(read_table(path, []))["added_at"])
        return [path for path, _ in sorted(added, key=lambda pair: pair[1])]

    def _of_each(self, read: Callable[[Path], T]) -> Iterator[tuple[Path, T]]:
        """Readers take no lock, and a surveyor's undo may delete a file at any moment."""
        for path in self.folder.glob("imports/*.parquet"):
            with suppress(FileNotFoundError):
                yield path, read(path)

    def _write(self, import_: Import) -> None:
        write_table(self._path_of(import_.name), table_of(import_))

    def _path_of(self, name: str) -> Path:
        return self.folder / "imports" / f"{name}.parquet"

    def _write_ids(self, name: str, ids: Hashes) -> None:
        write_table(self.folder / name, pa.table({"id": ids}))


def _ids_in(path: Path) -> Hashes:
    return read_table(path, ["id"])["id"].to_numpy() if path.exists() else NO_IDS
