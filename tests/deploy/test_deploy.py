import asyncio
import json
import os
import re
import shutil
import subprocess
import urllib.parse
import urllib.request

import kubernetes_validate
import pytest
import yaml

from stream_app.engine.drift.summary import MOST_DRIFT
from stream_app.ports import free_port
from stream_app.registry import Shadow
from stream_app.settings import SECRETS, Settings
from tests.support import ROOT, WAYFIX, eventually, make_live, quick_model, wayfix
from trainer.drift.fixed_tags import LEAST_GROWTH_M, MOST_GROWTH
from trainer.surveys.simulation import write_json_lines
from wayfix.fixed_tags import add_fixed_tag
from wayfix.stack.child import Child

DEPLOY = ROOT / "deploy"
RULES = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
RULE_TESTS = "alerts_test.yml", "drift_alerts_test.yml"


def program(name):
    return shutil.which(name) or pytest.skip(f"there is no {name} on PATH")


@pytest.mark.parametrize(
    "command", ["check config prometheus.yml", f"test rules {' '.join(RULE_TESTS)}"]
)
def test_promtool_accepts_the_rules(command):
    done = subprocess.run(
        [program("promtool"), *command.split()],
        cwd=DEPLOY / "prometheus",
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_each_alert_has_a_test_and_a_runbook_entry():
    tested = "".join((DEPLOY / "prometheus" / name).read_text() for name in RULE_TESTS)
    runbook = (ROOT / "docs/runbook.md").read_text()
    for rule in RULES:
        assert f"alertname: {rule['alert']}\n" in tested
        assert f"## {rule['alert']}\n" in runbook
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"


def test_the_drift_alerts_have_the_limits_of_the_advice():
    rules = {rule["alert"]: rule["expr"] for rule in RULES}
    limits = re.findall(
        r'change="(\w+)".*?\) > 100\) > (\S+)', rules["WayfixSiteChanged"], re.DOTALL
    )
    assert {change: float(limit) for change, limit in limits} == dict(MOST_DRIFT)
    assert f"> {MOST_GROWTH} * " in rules["WayfixFixedTagErrorHigh"]
    assert f"> {LEAST_GROWTH_M} + " in rules["WayfixFixedTagErrorHigh"]


async def test_prometheus_scrapes_every_metric_that_a_rule_or_panel_names(
    stream,
    settings,
    registry,
    start_worker,
    start_api,
    start_recorder,
    go_live,
    model,
    paper_model,
    scan,
    tmp_path,
):
    def query(expression):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with urllib.request.urlopen(url) as response:
            return json.load(response)["data"]["result"]

    go_live(model)
    registry.publish("default", paper_model)
    registry.set_shadow("default", Shadow(paper_model.version, 1))
    spot = {"x": 1, "y": 1, "zone": None, **model.manifest.cells[0]._asdict()}
    add_fixed_tag(settings, "default", scan(0)["device_id"], spot)
    worker = await start_worker().until(lambda worker: "is shadowed" in worker.log.read_text())
    await worker.until(lambda worker: "wayfix_fixed_tag_scans_total{" in worker.get("/metrics")[1])
    await stream.send(*map(scan, range(20)))
    job = {
        "job_name": "kubernetes-pods",
        "scrape_interval": "1s",
        "static_configs": [
            {
                "targets": [
                    f"127.0.0.1:{one.port}" for one in (worker, start_recorder(), start_api())
                ]
            }
        ],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port(0, 'a test')}"
    # Debian's build would otherwise use the machine's own files.
    own_files = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
    command = [program("prometheus"), *own_files, f"--web.listen-address={address}"]
    prometheus = Child("Prometheus", command, tmp_path)

    panels = json.loads((DEPLOY / "grafana/wayfix.json").read_text())["panels"]
    expressions = [
        one["expr"] for one in RULES + [one for panel in panels for one in panel["targets"]]
    ]
    others = (DEPLOY / "kubernetes/scaling.yaml").read_text()
    names = set(re.findall(r"\b(?:wayfix|process)_\w+", " ".join([*expressions, others])))
    try:
        await asyncio.to_thread(prometheus.wait_for_log, "ready to receive")
        await asyncio.to_thread(eventually, lambda: all(map(query, names)), 40)
        assert len(names) > 15
        for expression in expressions:
            query(expression.replace("$__rate_interval", "1m").replace("$site", ".*"))
        (memory,) = (panel for panel in panels if panel["title"] == "Memory")
        assert len(query(memory["targets"][0]["expr"])) == 1
        assert query('wayfix_scans_total{outcome="located"}')[0]["value"][1] == "20"
    finally:
        prometheus.stop()


def test_every_window_holds_two_samples_at_the_default_scrape_interval():
    windows = [one for rule in RULES for one in re.findall(r"\[(\d+)([smhd])\]", rule["expr"])]
    assert windows
    assert all(unit in "hd" or (unit == "m" and int(count) >= 3) for count, unit in windows)


def test_compose_builds_no_tag_twice():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    tags = [one.get("image", name) for name, one in services.items() if "build" in one]
    assert len(set(tags)) == len(tags) > 0


def test_what_compose_restarts_finds_its_servers_restarted_too():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    assert {services[name].get("restart") for name in ("worker", "kafka", "redis")} == {
        "unless-stopped"
    }


def manifests():
    names = yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())["resources"]
    texts = ((DEPLOY / "kubernetes" / name).read_text() for name in names)
    return [document for text in texts for document in yaml.safe_load_all(text)]


def test_the_manifests_fit_kubernetes_schemas():
    assert len(manifests()) > 5
    for document in manifests():
        kubernetes_validate.validate(document, "1.33", strict=True)


@pytest.mark.usefixtures("shorter_training")
def test_the_manifests_commands_take_a_fresh_install_to_each_sites_retraining(
    env, registry, survey_scans, walk_scans, tmp_path
):
    def run(name):
        (spec,) = (one["spec"] for one in manifests() if one["metadata"]["name"] == name)
        job = spec.get("jobTemplate", {"spec": spec})["spec"]
        (container,) = job["template"]["spec"]["containers"]
        path = {"PATH": f"{WAYFIX.parent}{os.pathsep}{os.environ['PATH']}"}
        command = container.get("command", ["wayfix"]) + container.get("args", [])
        done = subprocess.run(
            command, env=os.environ | env | path, capture_output=True, check=False
        )
        return done.returncode, done.stdout

    def retrain():
        code, printed = run("wayfix-retrain")
        return code, {one["site"]: one["outcome"] for one in json.loads(printed)}

    def send(site, scans):
        path = write_json_lines(tmp_path / "labels.jsonl", scans)
        wayfix("replay", path, "--labels", "--site", site, env=env)

    assert run("wayfix-topics")[0] == 0
    assert retrain() == (0, {})
    model = quick_model(survey_scans)
    for site in "annex", "default", "depot":
        make_live(registry, site, model)
    send("depot", survey_scans)
    assert retrain() == (0, dict.fromkeys(["annex", "default", "depot"], "nothing_new"))
    send("annex", walk_scans)
    send("depot", walk_scans)
    assert retrain() == (1, {"annex": "failed", "default": "nothing_new", "depot": "promoted"})


def test_every_setting_that_a_file_names_exists():
    files = [
        *DEPLOY.rglob("*.y*ml"),
        DEPLOY / "Dockerfile",
        *ROOT.glob("docs/*.md"),
        ROOT / "README.md",
    ]
    named = {name for path in files for name in re.findall(r"WAYFIX_(\w+)", path.read_text())}
    known = {*Settings.model_fields, *(f"{secret}_file" for secret in SECRETS), "data_dir"}
    assert {name.lower() for name in named} <= known
