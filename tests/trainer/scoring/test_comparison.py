import json

from tests.forks import train_briefly, train_for_less
from tests.support import wayfix
from trainer.surveys.simulation import write_json_lines


def test_compare_scores_every_method_and_resumes(survey_scans, walk_scans, tmp_path):
    def in_one_cell(scans):
        return [one for one in scans if one["label"]["building"] == "A" and one["label"]["x"] < 12]

    train_file = write_json_lines(tmp_path / "train.jsonl", in_one_cell(survey_scans[:416]))
    test_file = write_json_lines(tmp_path / "test.jsonl", in_one_cell(walk_scans))
    command = "compare", train_file, test_file, "--out", tmp_path / "out"
    wayfix(*command, "--method", "hybrid", "--method", "wknn")
    wayfix(*command, "--method", "cnnloc", "--method", "default", prepare=train_briefly)  # Slowest.
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "out/answers").iterdir()}
    table = wayfix(*command, prepare=train_for_less).stdout
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    scores = {
        one["method"]: one["error"]["mean"]
        for one in json.loads((tmp_path / "out/comparison.json").read_text())
    }
    assert len(scores) == table.count("\n|") - 1 == 19
    # A guess at the middle is 6.3 m off.
    assert scores["default"] < scores["hybrid"] == scores["ablation-d"] < 6
    assert (
        max(
            scores[name]
            for name in ("knn", "sorensen-wknn", "hadnn", "cnn-attention", "deepmetricfi")
        )
        < 5
    )
    assert "Wayfix" in (tmp_path / "out/cdf.svg").read_text()
