"""A model as checked bytes: the same files in a folder and in Redis."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, TypeAdapter, ValidationError

from stream_app.engine.arrays import Arrays
from stream_app.engine.model.manifest import FORMAT_VERSION, Manifest
from stream_app.engine.model.migration import default_recipe_from_format_1
from stream_app.engine.model.recipe import Recipe
from stream_app.errors import InputError, ModelError

MANIFEST = "manifest.json"
MANIFEST_CHECKSUM = "manifest.sha256"
ACCESS_POINTS = "access_points.json"
ARRAYS = "arrays.safetensors"
TRAINING_RECORD = "training.json"
SURVEY_ARRAYS = "survey.safetensors"
VERSION_LENGTH = 12
"""Hexadecimal digits: short enough to type, and too many for two versions to collide."""


class _AnyFormat(BaseModel):
    format_version: int


class _LeftOut(BaseModel):
    denied: list[str] = []
    travelling: list[str] = []


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def array_file(arrays: Arrays) -> bytes:
    return safetensors.numpy.save(
        {name: np.require(array, requirements="C") for name, array in arrays.items()}
    )


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    files: Mapping[str, bytes]

    @classmethod
    def pack(
        cls,
        manifest: Manifest,
        access_points: Sequence[str],
        arrays: Arrays,
        other_files: Mapping[str, bytes] | None = None,
    ) -> Self:
        files = {
            **(other_files or {}),
            ACCESS_POINTS: json.dumps(access_points).encode(),
            ARRAYS: array_file(arrays),
        }
        digests = {name: _digest(content) for name, content in files.items()}
        manifest = manifest.model_copy(update={"files": digests})
        files[MANIFEST] = manifest.model_dump_json(indent=2).encode()
        files[MANIFEST_CHECKSUM] = _digest(files[MANIFEST]).encode()
        return cls(manifest, files)

    @classmethod
    def verified(cls, read: Callable[[str], bytes | None], title: str) -> Self:
        """Reads each file through `read`, which gives None for a missing one."""
        files: dict[str, bytes] = {}

        def add(name: str, digest: str | None = None) -> bytes:
            content = files[name] if name in files else read(name)
            if content is None:
                raise ModelError(f"{title} is incomplete: {name} is missing.")
            if digest is not None and _digest(content) != digest:
                raise ModelError(f"{title} is damaged: {name} does not match its checksum.")
            files[name] = content
            return content

        try:
            # Another format may have other checksums, so its number is looked at first.
            found = _AnyFormat.model_validate_json(add(MANIFEST)).format_version
            if not 1 <= found <= FORMAT_VERSION:
                raise ModelError(
                    f"{title} has format {found}, and this Wayfix reads 1 to {FORMAT_VERSION}."
                )
            checksum = add(MANIFEST_CHECKSUM).decode(errors="replace").strip()
            manifest = Manifest.model_validate_json(add(MANIFEST, checksum))
        except ValidationError:
            raise ModelError(f"{title} is damaged: {MANIFEST} is not a valid manifest.") from None
        for name, digest in manifest.files.items():
            add(name, digest)
        return cls(manifest, files)

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).is_file():
            raise ModelError(f"{folder} is not a model folder: it has no {MANIFEST}.")
        return cls.verified(
            lambda name: (folder / name).read_bytes() if (folder / name).is_file() else None,
            f"The model in {folder}",
        )

    def write(self, folder: Path) -> None:
        """The folder appears whole or not at all."""
        require_vacant(folder)
        folder = folder.resolve()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".wayfix-") as scratch:
            draft = Path(scratch, "model")
            draft.mkdir()
            for name, content in self.files.items():
                (draft / name).write_bytes(content)
            draft.replace(folder)

    @property
    def version(self) -> str:
        return _digest(self.files[MANIFEST])[:VERSION_LENGTH]

    def access_points(self) -> list[str]:
        return TypeAdapter(list[str]).validate_json(self.files[ACCESS_POINTS])

    def left_out(self) -> list[str]:
        """The access points that training was told to leave out, or found to travel."""
        record = _LeftOut.model_validate_json(self.files.get(TRAINING_RECORD, b"{}"))
        return record.denied + record.travelling

    def survey_arrays(self) -> Arrays:
        """The ids of the scans that it has seen, and where each access point is heard best."""
        content = self.files.get(SURVEY_ARRAYS)
        return safetensors.numpy.load(content) if content else {}

    def arrays(self) -> Arrays:
        arrays = safetensors.numpy.load(self.files[ARRAYS])
        for name, array in arrays.items():
            if not np.isfinite(array).all():
                raise ModelError(f"Version {self.version} has NaN or infinity in {name}.")
        if (self.manifest.format_version, self.manifest.recipe) == (1, Recipe.DEFAULT):
            return default_recipe_from_format_1(arrays)
        return arrays


def require_vacant(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists, and a model never overwrites anything.")


def require_no_model(folder: Path) -> None:
    if (folder / MANIFEST_CHECKSUM).exists():
        raise InputError(f"{folder} is a model's folder, which is never changed: name another.")
