"""Using the map's page as a person does, and reading what its canvas says."""

import math
import re
from contextlib import contextmanager
from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.support import eventually

SIZES = {
    "desk": {"viewport": {"width": 1280, "height": 720}},
    "phone": {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True},
}
TIMEOUT_MS = 30_000
NOTE_TEXTS = """{
    const pen = CanvasRenderingContext2D.prototype, { clearRect, fillText } = pen;
    window.texts = [];
    pen.clearRect = function (...box) { texts = []; clearRect.apply(this, box); };
    pen.fillText = function (text, x, y) {
        const size = this.measureText(text);
        const [top, bottom] = [y - size.actualBoundingBoxAscent, y + size.actualBoundingBoxDescent];
        texts.push({ text, left: x, right: x + size.width, top, bottom });
        fillText.call(this, text, x, y);
    };
}"""
HAS_GREEN = """(canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((level, at) => at % 4 === 1 && level - data[at - 1] > 128);
}"""


def _zone_near_noon():
    """So that the last few hours are today, whenever the tests run."""
    return f"Etc/GMT{datetime.now(UTC).hour - 12:+}"


class Screen:
    def __init__(self, page, size):
        self.page, self.size, self.is_phone = page, size, size == "phone"

    @classmethod
    @contextmanager
    def opened(cls, browser, size):
        """It must throw no error, break no policy, and ask for nothing beyond this machine."""
        options = {"timezone_id": _zone_near_noon(), "locale": "en-GB", **SIZES[size]}
        with browser.new_context(**options) as context:
            page, troubles, local = context.new_page(), [], ("http://127.0.0.1:", "blob:", "data:")
            page.set_default_timeout(TIMEOUT_MS)
            page.add_init_script(NOTE_TEXTS)
            page.on("pageerror", troubles.append)
            page.on("dialog", troubles.append)
            page.on("console", lambda one: "Policy" in one.text and troubles.append(one.text))
            page.on("request", lambda one: one.url.startswith(local) or troubles.append(one.url))
            yield cls(page, size)
        assert not troubles

    def says(self, selector, words):
        expect(self.page.locator(selector)).to_contain_text(words, use_inner_text=True)

    def press(self, target):
        target.tap() if self.is_phone else target.click()

    def press_at(self, x, y):
        """A pixel of the map."""
        target = self.page.locator("#map")
        (target.tap if self.is_phone else target.click)(position={"x": x, "y": y})

    def press_button(self, name):
        self.press(self.page.get_by_role("button", name=name).first)

    def search(self, words):
        self.page.get_by_role("searchbox").fill(words)

    def find(self, device):
        self.search(device)
        expect(self.page.locator("#matches .name").first).to_have_text(device)
        self.page.keyboard.press("Enter")
        expect(self.page.locator("#device-name")).to_have_text(device)

    def is_on(self, floor):
        expect(self.page.locator("#floors [aria-pressed=true]")).to_have_accessible_name(
            re.compile(f"^{floor}:")
        )

    def texts(self):
        return self.page.evaluate("texts")

    def label(self, start):
        """Waits until the map has such a text, and gives its box."""

        def found():
            return next((one for one in self.texts() if one["text"].startswith(start)), None)

        return eventually(found, TIMEOUT_MS / 1000)

    def has_green(self):
        return self.page.locator("#floor-layer").evaluate(HAS_GREEN)

    def pixels_per_metre(self):
        bar = self.page.locator("#scale")
        return bar.evaluate("(bar) => parseFloat(bar.style.width) / parseFloat(bar.textContent)")

    def zoom_in(self, factor):
        """By two fingers or by the wheel, about the map's middle."""
        before, (x, y) = self.pixels_per_metre(), self._middle()
        if self.is_phone:
            gaps = 30, 15 * (1 + factor), 30 * factor
            self._touch(*([(x - gap, y), (x + gap, y)] for gap in gaps))
        else:
            self.page.mouse.move(x, y)
            self.page.mouse.wheel(0, -400 * math.log(factor))
        eventually(lambda: abs(self.pixels_per_metre() / before - factor) < 0.05, TIMEOUT_MS / 1000)

    def drag(self, right):
        x, y = self._middle()
        if self.is_phone:
            self._touch([(x, y)], [(x + right / 2, y)], [(x + right, y)])
        else:
            self.page.mouse.move(x, y)
            self.page.mouse.down()
            self.page.mouse.move(x + right, y, steps=2)
            self.page.mouse.up()

    def _middle(self):
        box = self.page.locator("#map").bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def _touch(self, first, *later):
        browser = self.page.context.new_cdp_session(self.page)
        steps = [("touchStart", first), *(("touchMove", one) for one in later), ("touchEnd", [])]
        for kind, fingers in steps:
            points = [{"id": at, "x": x, "y": y} for at, (x, y) in enumerate(fingers)]
            browser.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
