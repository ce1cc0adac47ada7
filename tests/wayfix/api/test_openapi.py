import subprocess
import sys

from tests.recording import publish, walk
from tests.support import resealed


def test_a_fuzz_of_the_document_finds_no_fault_and_no_undocumented_reply(
    start_recorder, start_api, settings, go_live, model, tmp_path
):
    go_live(resealed(model, frame=model.manifest.frame.model_copy(update={"crs": "EPSG:32631"})))
    start_recorder()
    publish(settings, walk("Ward", device="0", site="0"))
    api = start_api()
    checks = "not_a_server_error", "content_type_conformance", "response_schema_conformance"
    options = f"--checks={','.join(checks)}", "--seed=1", "--max-examples=15", "--phases=fuzzing"
    options += ("--exclude-operation-id=follow_events",)  # Its reply never ends.
    options += ("--exclude-operation-id=start_training",)  # Each call would start a process.
    done = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json", *options],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    assert api.metric("wayfix_api_scans_total", outcome="accepted") > 0
    assert api.metric("wayfix_api_locate_batch_size_scans_count") > 0
