"""Fetching a public survey into the user's cache."""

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

MAX_UNPACKED_BYTES = 512 * 1024 * 1024
"""Ten times what UJIIndoorLoc takes. A small archive could otherwise fill the disk."""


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
    pooch.get_logger().setLevel("WARNING")  # Or it narrates each step.
    with tempfile.TemporaryDirectory() as scratch:
        # The archive has no published digest, and a mirror may pack the same files otherwise.
        try:
            unpacked = pooch.retrieve(dataset.url, None, "archive.zip", scratch, _unzipped)
        except (OSError, zipfile.BadZipFile, zlib.error) as error:
            cause = getattr(getattr(error, "response", None), "reason", type(error).__name__)
            raise ServerError(f"Cannot fetch {dataset.name} from {dataset.url}: {cause}.") from None
        by_digest = {pooch.file_hash(file): Path(file) for file in unpacked}
        if missing := [path.name for path, digest in paths.items() if digest not in by_digest]:
            raise ServerError(f"{dataset.url} does not hold the published {missing[0]}.")
        for path, digest in paths.items():
            replace_file(path, by_digest[digest].read_bytes())
    return [*paths]


def _unzipped(archive: str, action: str, _: object) -> list[str]:
    with zipfile.ZipFile(archive) as opened:
        if sum(member.file_size for member in opened.infolist()) > MAX_UNPACKED_BYTES:
            raise ServerError(f"The archive unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB.")
    return list(pooch.Unzip()(archive, action, None))
