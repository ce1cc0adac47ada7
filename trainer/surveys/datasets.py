"""Fetching a public survey into the user's cache."""

import hashlib
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pooch
from platformdirs import user_cache_path

from stream_app.errors import ServerError
from trainer.atomic import replace_file

MAX_FILE_BYTES = 256 * 1024 * 1024


class Dataset(NamedTuple):
    name: str
    url: str
    sha256: Mapping[str, str]
    """Of each file that is wanted from the archive."""
    credit: str


UJIINDOORLOC = Dataset(
    "ujiindoorloc",
    "https://archive.ics.uci.edu/static/public/310/ujiindoorloc.zip",
    {
        "trainingData.csv": "45ca0128bd12019c976bb4793e407c979c82995d7a5940ab7288620247905168",
        "validationData.csv": "5f90c536648cd657b2c516d20c4e0968d4003279ea6bd5d5d5322d3f1e8905c0",
    },
    'Collected and labelled by Torres-Sospedra et al., "UJIIndoorLoc", IPIN 2014; CC BY 4.0.',
)


def fetch(dataset: Dataset) -> list[Path]:
    folder = user_cache_path("wayfix") / "datasets" / dataset.name
    paths = {folder / name: digest for name, digest in dataset.sha256.items()}
    if all(path.exists() and pooch.file_hash(path) == digest for path, digest in paths.items()):
        return [*paths]
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "archive.zip")
        try:
            pooch.HTTPDownloader()(dataset.url, archive, None)
            contents = _members(archive, dataset)
        except (OSError, zipfile.BadZipFile, zlib.error) as error:
            cause = getattr(getattr(error, "response", None), "reason", type(error).__name__)
            raise ServerError(f"Cannot fetch {dataset.name} from {dataset.url}: {cause}.") from None
    for path, digest in paths.items():
        if hashlib.sha256(contents.get(path.name, b"")).hexdigest() != digest:
            raise ServerError(f"{dataset.url} does not hold the published {path.name}.")
    for path in paths:
        replace_file(path, contents[path.name])
    return [*paths]


def _members(archive: Path, dataset: Dataset) -> dict[str, bytes]:
    with zipfile.ZipFile(archive) as opened:
        return {
            Path(member.filename).name: opened.read(member)
            for member in opened.infolist()
            if Path(member.filename).name in dataset.sha256 and member.file_size <= MAX_FILE_BYTES
        }
