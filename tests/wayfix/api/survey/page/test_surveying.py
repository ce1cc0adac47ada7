"""Taps become labels, whatever the connection, the phone's clock and the device do."""

import numpy as np
from playwright.sync_api import expect

from schemas.times import now_ms
from tests.support import eventually
from tests.wayfix.api.survey.page.surveyor import Surveyor

HOUR_MS = 3600_000
A_PHONE = """{
    const [date, steady] = [Date.now, performance.now.bind(performance)];
    let [ahead, slept] = [-3 * 3600000, 0];
    Date.now = () => date() + ahead;
    performance.now = () => steady() - slept;
    window.setClock = (ms) => { ahead += ms; };
    window.hide = (hidden) => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    };
    window.sleep = (ms) => {
        for (const end = date() + ms; date() < end;);
        slept += ms;
    };
}"""
"""Its clock is three hours slow and can be set. Its steady clock stops while it sleeps."""


def sent_taps(page):
    """Each walk's taps, as they were last sent."""
    walks = {}

    def note(request):
        if request.method == "PUT" and "/walks/" in request.url:
            walks[request.url] = request.post_data_json["taps"]

    page.on("request", note)
    return lambda: [tap for taps in walks.values() for tap in taps]


def until(surveyor, condition):
    """The page's events arrive only while it is waited on."""
    eventually(lambda: surveyor.page.wait_for_timeout(20) or condition())


def test_a_stand_labels_no_scan_from_the_way_to_the_next_and_can_be_undone(phone, site, tag):
    site.start_surveying(phone, tag)
    phone.zoom_in(1.5)
    phone.drag(60)
    expect(phone.page.locator("#undo")).to_be_disabled()
    phone.press_button("Show the whole floor")
    eventually(lambda: phone.pixels_per_metre() < 12)
    assert not phone.has_coverage()
    for spot in (5, 5), (20, 12):
        tag.at = spot
        tag.scans_again()
        phone.stand_at(spot)
        tag.scans_again()
        tag.at = (12, 8)
        tag.scans_again()
    phone.says("#status", "Saved")
    assert site.spots() == {(5, 5), (20, 12)}
    assert phone.has_coverage()
    labels = site.labels()
    truth = [tag.was_at(time_s) for time_s in labels.time_s]
    np.testing.assert_allclose(labels.xy, truth, atol=0.3)

    phone.press_button("Room")
    phone.says("#question", "Mix two kinds of survey?")
    phone.answer("Cancel")
    phone.says("#prompt", "Move on")
    phone.page.reload()
    for left in {(5, 5)}, set():
        phone.press_button("Undo")
        until(phone, lambda left=left: site.spots() == left)
    expect(phone.page.locator("#undo")).to_be_disabled()
    until(phone, lambda: not phone.has_coverage())


def test_taps_made_offline_outlast_a_reload_and_a_second_tab(phone, site, tag):
    site.start_surveying(phone, tag)
    other = Surveyor(phone.page.context.new_page(), "phone")
    site.start_surveying(other, tag)
    phone.page.context.set_offline(True)
    for surveyor, y in (phone, 4), (other, 15):
        surveyor.press_button("Walk")
        surveyor.tap_at((5, y))
        tag.scans_again(2)
        surveyor.tap_at((25, y))
        surveyor.says("#status", "2 taps waiting")
        surveyor.says("#warning", "No connection")
    other.page.close(run_before_unload=True)
    phone.page.goto("about:blank")
    assert site.spots() == set()

    phone.page.context.set_offline(False)
    phone.page.goto(site.page_url)
    until(phone, lambda: {y for _, y in site.spots()} == {4, 15})
    phone.says("#status", "Saved")
    phone.press_button("Progress")
    expect(phone.page.locator("#walk-list li")).to_have_count(2)
    phone.press_row("Delete")
    phone.answer("Delete it")
    expect(phone.page.locator("#walk-list li")).to_have_count(1)
    assert {y for _, y in site.spots()} == {4}


def test_a_wrong_clock_that_jumps_and_sleeps_offline_shifts_no_tap(phone, site, tag):
    phone.page.add_init_script(A_PHONE)
    taps, moments = sent_taps(phone.page), []
    site.start_surveying(phone, tag)
    phone.press_button("Walk")
    phone.page.context.set_offline(True)
    for number, event in enumerate(
        [
            "",
            f"setClock({HOUR_MS})",
            "hide(true); sleep(2000); hide(false)",
            f"hide(true); setClock({2 * HOUR_MS}); hide(false)",
            f"hide(true); setClock({-5 * HOUR_MS}); hide(false)",
        ]
    ):
        phone.page.evaluate(f"() => {{ {event} }}")
        pixel, before = phone.pixel_of((3 + 6 * number, 10)), now_ms()
        phone.page.touchscreen.tap(*pixel)
        moments.append((before, now_ms()))
    phone.says("#status", "5 taps waiting")
    phone.page.context.set_offline(False)
    phone.says("#status", "Saved")
    for tap, (before, after) in zip(taps(), moments, strict=True):
        assert before - 900 < tap["time_ms"] < after + 900
        assert not tap["walked"]


def test_taps_that_went_by_a_slow_reply_are_corrected_by_a_quick_one(phone, api):
    phone.page.goto(f"{api.url}/readyz")
    stamp, *corrections = phone.page.evaluate("""async () => {
        const clock = new (await import("/survey/static/clock.js")).Clock();
        const [now, seen] = [performance.now(), []];
        clock.onCorrection = (...given) => seen.push(given);
        clock.take(1e12, now - 20000, now);
        seen.push(clock.now());
        clock.take(1e12, now - 10, now + 10);
        clock.take(1e12 + 900, now - 1000, now + 1000);
        return seen;
    }""")
    [(since, correction)] = corrections
    assert since <= stamp
    assert correction == -10_000


def test_tapping_on_before_a_stand_has_ended_leaves_out_the_way_there(phone, site, tag):
    taps = sent_taps(phone.page)
    site.start_surveying(phone, tag)
    tag.state = "silent"
    phone.tap_at((1, 1))
    phone.tap_at((29, 19))
    until(phone, lambda: taps() and round(taps()[-1]["x"]) == 29)
    assert len(taps()) == 1


def test_a_hidden_page_ends_its_tap_and_scans_that_come_late_still_count(phone, site, tag):
    phone.page.add_init_script(A_PHONE)
    site.give_plan(floors=[], zones=[{"name": "Kitchen"}, {"name": "Hall"}])
    site.start_surveying(phone, tag)
    tag.state = "late"
    tag.scans_again()
    phone.press_row("Kitchen")
    tag.scans_again(4)
    phone.page.evaluate("hide(true)")
    hidden_s = now_ms() / 1000
    tag.scans_again(8)
    phone.page.evaluate("hide(false)")
    phone.says("#prompt", "Stopped while this page was out of sight")
    assert site.labels() is None
    tag.state = "scanning"
    until(phone, site.labels)
    assert site.labels().time_s.max() < hidden_s + 0.9
    phone.says("#rooms", f"Kitchen\n{len(site.labels())} scans")

    phone.go_to("Rooms")
    phone.press_row("Kitchen")
    phone.type("Name", "Galley")
    phone.answer("Rename")
    phone.says("#zone-list", "Galley")
    phone.says("#status", "Saved")
    assert set(site.labels().zone) == {"Galley"}


def test_repeats_weak_scans_and_silence_are_warned_of_and_label_nothing(phone, site, tag):
    site.start_surveying(phone, tag)
    tag.state = "repeating"
    phone.says("#warning", "repeating an old scan")
    phone.tap_at((5, 5))
    tag.state = "weak"
    phone.says("#warning", "too few access points")
    tag.state = "silent"
    phone.says("#prompt", "0 of 3 scans")
    phone.says("#warning", "No scan for")
    controls, plan = phone.page.locator("#zoom").bounding_box(), phone.pixel_of((0, 20))
    assert controls["y"] + controls["height"] < plan[1]
    assert site.labels() is None
    tag.state = "scanning"
    expect(phone.page.locator("#warning-text")).to_be_empty()


def test_silence_and_patience_go_by_the_devices_own_rhythm(phone, api):
    def judged(gaps_s, quiet_s):
        times = (1000 * np.cumsum([1000, *gaps_s])).tolist()
        scans = [{"time_ms": time, "arrived_ms": time, "state": "unplaced"} for time in times]
        judge = """async ([scans, now]) => {
            const { Reception } = await import("/survey/static/reception.js");
            const { isSilent, spotScans } = new Reception(scans, now);
            return [isSilent, spotScans];
        }"""
        return phone.page.evaluate(judge, [scans, times[-1] + 1000 * quiet_s])

    phone.page.goto(f"{api.url}/readyz")
    assert judged([2] * 3, quiet_s=40) == [True, 3]
    assert judged([60] * 3, quiet_s=100) == [False, 1]
    assert judged([60] * 3, quiet_s=200) == [True, 1]
    assert judged([0, 0, 30] * 3, quiet_s=40)[0] is False
