import csv
import os
import re
import signal
import subprocess
import sys

from tests.support import ROOT, WAYFIX, wayfix


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def write_table(path, scans, names):
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(
            ["x", "y", "floor", *(f"00:00:5e:00:53:{n + 1:02x}" for n in range(len(names)))]
        )
        for scan in scans:
            table.writerow(
                [*map(scan["label"].get, ("x", "y", "floor")), *map(scan["wifi"].get, names)]
            )


def test_the_guide_leads_from_a_survey_to_a_position(stack, survey_scans, tmp_path):
    names = sorted(survey_scans[0]["wifi"])
    write_table(tmp_path / "survey.csv", survey_scans[:30], names)
    write_table(tmp_path / "test.csv", survey_scans[416:430], names)
    env = os.environ | stack.environment() | {"WAYFIX_LABELS_DIR": str(tmp_path)}
    env["PATH"] = f"{WAYFIX.parent}{os.pathsep}{env['PATH']}"
    producer, consumer = blocks("guide.md", "python")
    commands = "".join(blocks("guide.md", "sh"))
    shell = subprocess.Popen(
        ["/bin/sh", "-ec", commands], cwd=tmp_path, env=env, start_new_session=True
    )
    try:
        assert shell.wait() == 0
        subprocess.run([sys.executable, "-c", producer], env=env, check=True)
        with subprocess.Popen(
            [sys.executable, "-c", consumer], env=env, stdout=subprocess.PIPE
        ) as reader:
            printed = reader.stdout.readline().decode()
            reader.kill()
    finally:
        os.killpg(shell.pid, signal.SIGKILL)
    assert "'device_id': 'cart-07'" in printed
    assert "'status': 'located'" in printed
    assert (tmp_path / "report/index.html").exists()


def test_the_settings_page_is_current():
    assert wayfix("settings").stdout in (ROOT / "docs/settings.md").read_text()


def test_every_link_between_pages_leads_somewhere():
    for page in ROOT / "README.md", *ROOT.glob("docs/*.md"):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", one).replace(" ", "-").lower() for one in titles
                ]
