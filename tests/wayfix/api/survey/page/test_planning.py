"""Sites, plans, zones and devices, and the token that all of them need."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from stream_app.registry.retrainings import RetrainingProgress, Retrainings
from tests.wayfix.api.survey.page.sites import ADMIN, EDGES, PICTURE, READ

MARKUP = "<img src=x onerror=alert(1)>"
SCRIPTED = PICTURE.replace(b"<rect", b"<script>alert(1)</script><rect onload='alert(2)'", 1)


def place_rename_remove_and_move_anchors(desk):
    desk.go_to("Plan")
    desk.press_button("Anchors")
    for name, point in ("gw-1", (4, 4)), ("GW-1", (9, 9)):
        desk.type("Find or type a name", name)
        desk.press_button("Add")
        desk.tap_at(point)
        desk.press_button("Save")
    desk.says("#problem", "placed twice")
    desk.type("Anchor's name", MARKUP)
    desk.press_button("Save")
    desk.press_button("Placed 2")
    desk.says("#anchor-list", f"{MARKUP}\nNot heard lately")
    desk.press_row(MARKUP)
    desk.press_button("Remove")
    desk.answer("Remove the anchor")
    desk.place_anchor("gw-1", (20, 16), height="10")


def place_move_and_remove_fixed_tags(desk):
    desk.go_to("Check")
    for name in MARKUP, "shelf":
        desk.press_button("Add a fixed tag")
        desk.tap_at((4, 4))
        desk.type("Device's id", name)
        desk.press_button("Save")
    desk.says("#fixed-tag-list", f"{MARKUP}\nNot heard yet · Floor -1")
    desk.press_row(MARKUP)
    desk.press_button("Remove")
    desk.answer("Remove the fixed tag")
    desk.press_row("shelf")
    desk.tap_at((12, 6))
    desk.press_button("Save")
    desk.is_at("fixed-tags")
    desk.go_to("Plan")


def test_a_plan_gets_its_scale_zones_anchors_fixed_tags_and_place_on_the_earth(desk, site):
    desk.page.goto(site.page_url)
    desk.add_floor(b"%PDF-1.7", EDGES)
    desk.says("#problem", "PNG")
    desk.add_floor(PICTURE, EDGES, floor=-1)
    for point in (2, 2), (20, 2), (26, 2):
        desk.tap_at(point)
    desk.page.get_by_label("Unit").select_option("feet")
    desk.type("Distance", "twelve")
    desk.press_button("Save")
    desk.says("#problem", "Type a number")
    desk.type("Distance", "39,37")
    desk.press_button("Save")
    desk.is_at("plan")
    assert site.plan["floors"][0]["edges"] == pytest.approx([0, 0, 15, 10], abs=0.1)

    corners = [(2, 2), (10, 2), (6, 9)]
    desk.draw_zone("Hall", *corners)
    # Someone else's change, which this page has not seen, is kept.
    site.call("PUT", "plan", json=site.plan | {"zones": [*site.plan["zones"], {"name": "Loft"}]})
    desk.draw_zone("Store", (12, 4), (20, 14))
    desk.press_row("Store")
    desk.answer("Delete")
    expect(desk.page.locator("#zone-list .name")).to_have_text(["Hall", "Loft"])

    place_rename_remove_and_move_anchors(desk)
    place_move_and_remove_fixed_tags(desk)
    desk.press_button("Scale")
    desk.press_button("Other ways")
    for name, edge in zip(["Left (x)", "Bottom (y)", "Right (x)", "Top (y)"], EDGES, strict=True):
        desk.type(name, edge)
    desk.answer("Save")
    desk.is_at("plan")
    np.testing.assert_allclose(site.plan["zones"][0]["outline"], corners, atol=0.2)
    (anchor,) = site.plan["anchors"]
    assert [anchor[axis] for axis in "xyz"] == pytest.approx([20, 16, 3.048], abs=0.2)
    assert [site.plan["fixed_tags"][0][axis] for axis in "xy"] == pytest.approx([12, 6], abs=0.2)

    desk.press_button("More")
    desk.answer("Place on the earth")
    for name, point, place in ("A", (2, 2), "51.5, -0.1"), ("B", (2, 18), "51,500144° N 0,1° W"):
        desk.tap_at(point)
        desk.type(f"Latitude and longitude of {name}", place)
    desk.press_button("Save")
    desk.is_at("plan")
    on_earth = [(point["lat"], point["lon"]) for point in site.plan["on_earth"]]
    assert on_earth == [(51.5, -0.1), (51.500144, -0.1)]

    desk.add_floor(PICTURE, EDGES, floor=0)
    desk.answer("Same as Floor -1")
    desk.is_at("plan")
    assert [floor["edges"] for floor in site.plan["floors"]] == [list(EDGES)] * 2
    desk.press_button("Floor -1")
    desk.press_button("More")
    desk.answer("Remove the floor")
    desk.answer("Remove the floor")
    desk.says("#plan-title", "Floor 0")
    assert [zone["name"] for zone in site.plan["zones"]] == ["Loft"]
    assert site.plan["anchors"] == site.plan["fixed_tags"] == []


def test_it_needs_an_admin_token_and_names_and_pictures_run_no_script(phone, site):
    with site.tag(MARKUP):
        phone.page.goto(f"{site.api.url}/survey")
        for token, refusal in ("wrong", "not known"), (READ, "may not survey"), (ADMIN, ""):
            phone.page.get_by_role("textbox", name="Token").fill(token)
            phone.press_button("Open the survey")
            if refusal:
                phone.says("#refusal", refusal)
        phone.says("#site-choices li:first-child", f"{site.name}\n1 device sending here")
        phone.press_button("New site")
        phone.type("Name", MARKUP)
        phone.answer("Make the site")
        phone.says("#site-name", MARKUP)
        phone.add_floor(SCRIPTED, EDGES)
        phone.set_scale((2, 2), (28, 2))
        phone.draw_zone(MARKUP, (2, 2), (20, 12))
        phone.says("#zone-list", MARKUP)

        phone.go_to("Device")
        phone.type("Find a device", "no such")
        phone.says("#no-devices", "None has such a name")
        phone.type("Find a device", "ONERROR")
        phone.press_row(MARKUP)
        phone.says("#question", f"{MARKUP} sends to another site")
        phone.answer("Carry it anyway")
        phone.says("#other-site", site.name)
        phone.says("#heard", MARKUP)
    expect(phone.page.locator("img[src=x]")).to_have_count(0)


def test_progress_outlasts_a_reload_and_a_refusal_says_why_and_where_to_go(phone, site):
    site.give_plan()
    retrainings = Retrainings(site.api.settings)
    retrainings.claim(site.name, RetrainingProgress(started_ms=0, step="Tuning", done=0.4))
    phone.page.goto(f"{site.page_url}&step=train")
    phone.says("#outcome-note", "Tuning")
    assert ADMIN not in phone.page.url
    phone.page.reload()
    expect(phone.page.locator("#train-progress")).to_have_attribute("value", "0.4")

    place = {"building": "", "floor": 0, "x": 9, "y": 5, "radius_m": 3, "zone": MARKUP}
    assessment = {"measured_on": "on 40 scans", "mean_error_m": 2.44, "zone_accuracy": 0.999}
    assessment["survey_next"] = [place | {"why": "Few scans."}]
    result = {"outcome": "refused", "detail": "it is worse", "assessment": assessment}
    retrainings.finish(site.name, json.dumps(result).encode())
    for words in "not put live", "It is worse.", "2.4 m", "99%", "On 40 scans.", MARKUP:
        phone.says("#train-step", words)
    phone.label("1")

    for outcome in "promoted", "nothing_new", "nothing_new":
        retrainings.claim(site.name, RetrainingProgress(started_ms=0, step="Tuning"))
        retrainings.finish(site.name, json.dumps({"outcome": outcome, "detail": MARKUP}).encode())
    phone.page.reload()
    for words in "Nothing new, 2 times", "New model put live", MARKUP, "Refused", "It is worse.":
        phone.says("#runs", words)
