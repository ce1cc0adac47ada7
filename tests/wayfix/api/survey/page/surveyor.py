"""Using the survey page as a person does: by its buttons, and by what its canvas shows."""

import math

from playwright.sync_api import expect

from tests.wayfix.api.map.screens import Screen

PICTURE_BOX = """async (canvas) => {
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    const { width, height } = canvas, ratio = width / canvas.getBoundingClientRect().width;
    const pixels = new Uint32Array(
        canvas.getContext("2d").getImageData(0, 0, width, height).data.buffer);
    // By the median of many lines, since a mark may reach over an edge.
    const span = (lines, length, at) => {
        const ends = [];
        for (let line = 0; line < lines; line += 4) {
            let [first, last] = [0, length];
            while (first < length && pixels[at(line, first)] === pixels[0]) first++;
            while (last > first && pixels[at(line, last - 1)] === pixels[0]) last--;
            if (first < last) ends.push([first, last]);
        }
        const median = (end) => ends.map((one) => one[end]).sort((a, b) => a - b)[ends.length >> 1];
        return [median(0) / ratio, median(1) / ratio];
    };
    return [
        ...span(height, width, (y, x) => y * width + x),
        ...span(width, height, (x, y) => y * width + x),
    ];
}"""
HAS_COVERAGE = """(canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const greenness = (at) => data[at] - Math.max(data[at - 1], data[at + 1]);
    return data.some((_, at) => at % 4 === 1 && greenness(at) > 25);
}"""


class Surveyor(Screen):
    """Open one with `Surveyor.opened(browser, "phone")`. Points are (x, y) within `edges`."""

    edges = (0, 0, 1, 1)
    """The plan's left, bottom, right and top. The page calls its bottom left 0, 0."""

    def __init__(self, page, size):
        super().__init__(page, size)
        page.emulate_media(reduced_motion="reduce")  # With no GPU, animations are slow to draw.

    def press_button(self, name):
        self.press(self.page.get_by_role("button", name=name, exact=True))

    def press_row(self, name):
        self.press(self.page.locator("section:visible li button").filter(has_text=name).first)

    def type(self, label, text):
        self.page.get_by_label(label, exact=True).filter(visible=True).fill(str(text))

    def answer(self, name):
        self.press(self.page.get_by_role("dialog").get_by_role("button", name=name, exact=True))

    def go_to(self, tab):
        """Plan (or Rooms), Device, Survey or Train."""
        self.press(self.page.locator("#tabs").get_by_role("link", name=tab))

    def is_at(self, step):
        expect(self.page.locator(f"#{step}-step")).to_be_visible()

    def open_site(self, url, name="default"):
        self.page.goto(f"{url}/survey")
        self.press_row(name)

    def add_floor(self, image, edges, floor=0, name="plan.svg"):
        """The first floor or a further one, from the bytes of its picture."""
        self.press(self.page.locator("#with-plan:visible, #add-floor:visible"))
        self.type("Floor number", floor)
        self.choose_picture(image, name)
        self.edges = edges

    def choose_picture(self, image, name):
        with self.page.expect_file_chooser() as chooser:
            self.answer("Choose a picture")
        chooser.value.set_files({"name": name, "mimeType": "image/*", "buffer": image})

    def set_scale(self, one, other):
        self.is_at("scale")
        self.tap_at(one)
        self.tap_at(other)
        self.type("Distance", round(math.dist(one, other), 2))
        self.press_button("Save")
        self.is_at("plan")

    def draw_zone(self, name, *corners):
        """From the plan or its list of zones. Two corners make a rectangle."""
        if self.page.locator("#plan-step").is_visible():
            self.press_button("Zones")
        self.press_button("Draw a zone")
        self.press_button("Rectangle" if len(corners) == 2 else "Corners")
        for corner in corners:
            self.tap_at(corner)
        self.type("Zone's name", name)
        self.press_button("Save")
        self.is_at("zones")

    def place_anchor(self, name, point, height=None):
        """From the list of anchors, which has it."""
        self.press_row(name)
        self.tap_at(point)
        if height is not None:
            self.type("Height (optional)", height)
        self.press_button("Save")
        self.is_at("anchors")

    def name_rooms(self, *names):
        """For a new site that has no plan."""
        self.press(self.page.locator("#without-plan"))
        for name in names:
            self.type("Room's name", name)
            self.press_button("Add")
            self.says("#zone-list", name)

    def carry(self, device):
        self.go_to("Device")
        self.press_row(device)
        self.is_at("survey")

    def stand_at(self, point):
        """The device must be there already. Returns when the page says to move on."""
        self.tap_at(point)
        self.says("#prompt", "Move on")

    def survey_room(self, name):
        """The device must be in it already. Returns when the page has enough scans."""
        self.press_row(name)
        self.says("#prompt", "Move on")

    def train(self, timeout_s=300):
        """Gives the outcome's heading."""
        self.go_to("Train")
        self.press(self.page.locator("#train"))
        expect(self.page.locator("#train-progress")).to_be_visible()
        expect(self.page.locator("#train-progress")).to_be_hidden(timeout=1000 * timeout_s)
        return self.page.locator("#outcome").inner_text()

    def open_map(self):
        self.press(self.page.get_by_role("link", name="Open the live map"))
        expect(self.page.locator("#floor-layer")).to_be_attached()

    def has_coverage(self):
        return self.page.locator("#map").evaluate(HAS_COVERAGE)

    def pixel_of(self, point):
        """The whole plan must be in view."""
        canvas = self.page.locator("#map")
        expect(canvas).to_be_visible()
        expect(self.page.locator("#blank")).to_be_hidden()
        first_x, last_x, first_y, last_y = canvas.evaluate(PICTURE_BOX)
        (left, bottom, right, top), (x, y), box = self.edges, point, canvas.bounding_box()
        return (
            box["x"] + first_x + (last_x - first_x) * (x - left) / (right - left),
            box["y"] + first_y + (last_y - first_y) * (top - y) / (top - bottom),
        )

    def tap_at(self, point):
        pixel = self.pixel_of(point)
        self.page.touchscreen.tap(*pixel) if self.is_phone else self.page.mouse.click(*pixel)
