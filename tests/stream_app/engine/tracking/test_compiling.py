import pytest

from tests.support import json_lines, same_place, wayfix, with_odometry
from trainer.surveys.simulation import write_json_lines


@pytest.mark.parametrize(
    "env",
    [
        pytest.param({"NUMBA_DISABLE_JIT": "1"}, id="plain Python"),
        pytest.param(
            {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}, id="nowhere to write"
        ),
    ],
)
def test_tracks_are_the_same_without_cached_code(follow, model_folder, walk_scans, tmp_path, env):
    scans = [*walk_scans[:40], *with_odometry(walk_scans[40:80])]
    done = wayfix(
        "locate", model_folder, write_json_lines(tmp_path / "scans.jsonl", scans), env=env
    )
    pairs = zip(json_lines(done.stdout), follow(scans), strict=True)
    assert all(same_place(*pair) for pair in pairs)
