import io

import numpy as np
import pytest
from PIL import Image

from stream_app.engine.model.manifest import Cell
from stream_app.ports import free_port
from stream_app.registry.plans import SitePlans
from stream_app.registry.site_plan import SitePlan
from tests.support import wayfix
from trainer.scoring.report.maps import MapChart
from trainer.scoring.report.plans import DrawnPlans
from trainer.surveys.simulation import write_json_lines
from wayfix.api.images import checked_image

EDGES = (-20, -10, 60, 30)
NAME = "<img src=x onerror=alert(1)>"
# In each plan, a blue square lies where the zone does: x from 4 to 12, and y from 2 to 10.
ZONE = [(4, 2), (12, 2), (12, 10), (4, 10)]
SVG = b"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 80 40" onload="alert(1)">
<script>alert(2)</script><rect x="24" y="20" width="8" height="8" fill="blue"/></svg>"""


def turned_jpeg():
    """As a phone stores a photograph: on its side, with a note of that."""
    upright = Image.new("RGB", (800, 400), "white")
    upright.paste("blue", (240, 200, 320, 280))
    (exif := Image.Exif())[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(out := io.BytesIO(), "JPEG", exif=exif)
    return out.getvalue()


def plan_of(images):
    floors = [
        {"building": "A", "floor": floor, "image": checked_image(image), "edges": EDGES}
        for floor, image in enumerate(images)
    ]
    zones = [{"name": NAME, "building": "A", "floor": floor, "outline": ZONE} for floor in (0, 1)]
    return SitePlan(floors=floors, zones=zones)


@pytest.fixture(scope="module")
def scans(walk_scans):
    return [one for one in walk_scans if one["label"]["building"] == "A"][::4]


def test_a_sites_plans_lie_under_its_zones_and_run_no_script(
    paper_model, scans, env, settings, page, tmp_path
):
    plans, images = SitePlans(settings), [SVG, turned_jpeg()]
    for image in images:
        plans.add_image("depot", image)
    plans.put("depot", plan_of(images))
    paper_model.write(tmp_path / "model")
    file = write_json_lines(tmp_path / "scans.jsonl", scans)
    wayfix("report", tmp_path / "model", file, "--site", "depot", "--out", tmp_path, env=env)
    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator(".map span").all_inner_texts() == [NAME, NAME]
    for one in page.locator(".map").all():
        red, green, blue = np.array(Image.open(io.BytesIO(one.screenshot())), int).T[:3]
        in_square = np.argwhere((blue > red + 30) & (abs(red - green) < 6))
        on_outline = np.argwhere((green > blue + 35) & (green > red + 20))
        for edge in np.min, np.max:
            assert edge(in_square, axis=0) == pytest.approx(edge(on_outline, axis=0), abs=3)


def test_with_no_redis_the_report_is_written_without_plans(model_folder, scans, tmp_path):
    file = write_json_lines(tmp_path / "scans.jsonl", scans[:20])
    env = {"WAYFIX_REDIS": f"redis://127.0.0.1:{free_port(0, 'a test')}"}
    done = wayfix("report", model_folder, file, "--site", "depot", "--out", tmp_path, env=env)
    assert "no floor plans" in done.stderr
    assert "The floor plan" not in (tmp_path / "index.html").read_text()


def test_a_plan_that_is_too_large_or_damaged_is_left_out_with_a_note():
    chart, plan = MapChart(b"", (0, 0, 1, 1), (0, 0, 32, 20)), plan_of([SVG, turned_jpeg()])
    drawn = DrawnPlans(plan, lambda _: SVG, bytes_left=len(SVG))
    first, again, damaged = (drawn.picture(Cell("A", floor), chart) for floor in (0, 0, 1))
    assert (first.backdrop.content, again.backdrop, damaged.backdrop) == (SVG, None, None)
    assert "keep this page small" in again.note
    assert "could not be read" in damaged.note
