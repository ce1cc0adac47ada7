import hashlib
import shutil

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.engine.model.files import ACCESS_POINTS, ARRAYS, MANIFEST, MANIFEST_CHECKSUM, Model
from stream_app.errors import InputError, ModelError
from tests.support import resealed


@pytest.fixture
def folder(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model")


def test_a_folder_reads_back_as_the_same_version(model, folder):
    assert Model.read(folder) == model
    assert Model.read(folder).version == model.version


@pytest.mark.parametrize("name", [MANIFEST, MANIFEST_CHECKSUM, ACCESS_POINTS, ARRAYS])
def test_a_flipped_bit_in_any_file_is_caught(folder, name):
    content = bytearray((folder / name).read_bytes())
    content[len(content) // 2] ^= 1
    (folder / name).write_bytes(content)
    with pytest.raises(ModelError, match="damaged"):
        Model.read(folder)


@pytest.mark.parametrize("name", [MANIFEST, MANIFEST_CHECKSUM, ACCESS_POINTS, ARRAYS])
def test_a_missing_file_is_named(folder, name):
    (folder / name).unlink()
    with pytest.raises(ModelError, match=name):
        Model.read(folder)


def test_a_newer_format_is_named(model):
    with pytest.raises(ModelError, match="has format 99"):
        Model.verified(resealed(model, format_version=99).files.get, "It")


def test_a_manifest_cannot_name_a_file_outside_its_folder(model):
    manifest = model.files[MANIFEST].replace(ARRAYS.encode(), b"../secret.txt")
    seal = hashlib.sha256(manifest).hexdigest().encode()
    with pytest.raises(ModelError, match="not a valid manifest"):
        Model.verified({**model.files, MANIFEST: manifest, MANIFEST_CHECKSUM: seal}.get, "It")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [(lambda weight: weight * np.nan, "NaN"), (lambda weight: weight[:, :3], "does not work")],
)
def test_unusable_weights_never_serve(model, spoil, words):
    name = "network.first.weight"
    with pytest.raises(ModelError, match=words):
        Engine(resealed(model, arrays={name: spoil(model.arrays()[name])}))


def test_a_model_overwrites_nothing(model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        model.write(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
