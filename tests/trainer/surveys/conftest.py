import bz2
import gzip
import lzma
from pathlib import Path

import pytest

from trainer.surveys.files import scan_file

COMPRESSORS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": scan_file.zstd.compress,
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="survey.csv"):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / name).write_bytes(COMPRESSORS.get(Path(name).suffix, bytes)(data))
        return tmp_path / name

    return save
