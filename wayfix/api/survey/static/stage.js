// The plan's canvas: what moves it, what is a tap on it, and when it is painted.

import { colour } from "../../map/static/colours.js";
import { listenToZoomButtons, onKeys } from "../../map/static/controls.js";
import { byId, element, fill, fillSelect, setText } from "../../map/static/dom.js";
import { listenForGestures } from "../../map/static/gestures.js";
import { buildingName } from "../../map/static/names.js";
import { controlBoxes, penOf, showScale } from "../../map/static/stage.js";
import { draw } from "./drawing.js";

/** For one press of a key. It is short, since it also aims a tap. */
const PAN_STEP_PX = 20;
/** A tap or a drag that starts this near to a point means the point, not the plan. */
export const REACH_PX = 24;

export class Stage {
  /** The step that is shown. It may have `tap(point)`, `points` to drag, and `marks()`. */
  step = null;
  #marks = {};
  #painted = [];
  #fitted = "";
  #isQueued = false;

  constructor(state) {
    this.state = state;
    this.#listen();
    new ResizeObserver(([{ contentRect: { width, height } }]) => {
      if (!width || !height) return;
      Object.assign(state.view, { width, height });
      if (state.view.isFitted) this.#fit();
      this.#paint();
    }).observe(byId("stage"));
  }

  show(step) {
    const { site, floor, view } = this.state;
    this.step = step;
    this.#marks = step.marks?.() ?? {};
    view.metresPerUnit = site.metresPerUnit;
    // Floors with the same edges lie above each other, so the view stays.
    if (this.#fitted !== `${floor.bounds}`) this.#fit();
    const { picture, problem } = site.imageOf(floor);
    const missing = floor.image ? problem ?? "Fetching the plan…" : "This floor has no plan.";
    setText(byId("blank"), missing);
    byId("blank").hidden = Boolean(picture || (!floor.image && floor.bounds));
    byId("scale").hidden = !floor.edges;
    byId("legend").hidden = !this.#marks.covered || !floor.edges;
    byId("map").classList.toggle("takes-taps", Boolean(step.tap));
    showFloorPicker(this.state);
    this.#repaint();
  }

  #fit(isAnimated = false) {
    const { floor, view } = this.state;
    this.#fitted = `${floor?.bounds}`;
    if (floor?.bounds) view.fit(floor.bounds, isAnimated);
  }

  #listen() {
    const { view } = this.state;
    const canvas = byId("map");
    const middle = () => [view.width / 2, view.height / 2];
    const pointAt = ([left, top]) => [
      view.x + (left - view.width / 2) / view.scale / view.metresPerUnit[0],
      view.y - (top - view.height / 2) / view.scale / view.metresPerUnit[1],
    ];
    const changing = (change) => (...given) => {
      change(...given);
      this.state.onChange();
    };
    const tap = changing((pixel) => {
      if (this.state.site.imageOf(this.state.floor).picture) this.step.tap?.(pointAt(pixel));
    });

    // Or the click that follows a tap would land in a dialog that the tap has opened, and Chromium
    // would take a press just after a quick drag for the end of a fling, and drop it.
    canvas.addEventListener("touchstart", (event) => event.preventDefault(), { passive: false });

    let held;
    canvas.addEventListener("pointerdown", ({ offsetX, offsetY, isPrimary }) => {
      const away = ([x, y]) => Math.hypot(view.screenX(x) - offsetX, view.screenY(y) - offsetY);
      const near = isPrimary ? this.step.points?.filter((point) => away(point) < REACH_PX) : [];
      held = near?.sort((one, other) => away(one) - away(other))[0];
    });
    const drag = (right, down) => {
      if (!held) return view.pan(right, down);
      held.splice(0, 2, ...pointAt([view.screenX(held[0]) + right, view.screenY(held[1]) + down]));
    };
    listenForGestures(canvas, {
      tap,
      pan: changing(drag),
      zoom: changing((factor, pixel) => view.zoom(factor, pixel)),
      doubleTap() {}, // Its first half has counted as a tap, so it must not be a way to zoom.
      hover() {},
    });

    const zoom = changing((factor) => view.zoom(factor, middle(), true));
    listenToZoomButtons(zoom, changing(() => this.#fit(true)));
    const pan = (right, down) => changing(() => view.pan(right * PAN_STEP_PX, down * PAN_STEP_PX));
    onKeys(canvas, {
      ArrowLeft: pan(1, 0),
      ArrowRight: pan(-1, 0),
      ArrowUp: pan(0, 1),
      ArrowDown: pan(0, -1),
      Enter: () => tap(middle()),
    });
  }

  #repaint() {
    if (this.#isQueued) return;
    this.#isQueued = true;
    requestAnimationFrame(() => {
      this.#isQueued = false;
      this.#paint();
    });
  }

  #paint() {
    const { view, floor, site } = this.state;
    if (view.advance(performance.now())) this.#repaint();
    const { picture } = site.imageOf(floor);
    const scene = [
      floor, picture, view.x, view.y, view.scale, view.width, view.height, devicePixelRatio,
      colour("ground"), JSON.stringify(this.#marks),
    ];
    if (scene.every((part, at) => part === this.#painted[at])) return;
    this.#painted = scene;
    draw(penOf(byId("map"), view, false), view, floor, picture, this.#marks, controlBoxes());
    showScale(view.scale);
  }
}

function showFloorPicker(state) {
  const { site: { floors }, floor: shown } = state;
  const pick = (floor) => state.choose({ floor: floor.key });
  const within = (building) => floors.filter((floor) => floor.building === building);
  const buildings = [...new Set(floors.map((floor) => floor.building))];
  byId("floor-picker").hidden = floors.length < 2;
  fillSelect(byId("buildings"), buildings.map((one) => [one, buildingName(one)]), shown.building);
  byId("buildings").onchange = ({ target }) => pick(within(target.value)[0]);
  const make = () => element("li", "", element("button"));
  fill(byId("floors"), within(shown.building), make, ({ firstChild: button }, floor) => {
    const wasShown = button.ariaPressed === "true";
    setText(button, `Floor ${floor.floor}`);
    button.ariaPressed = floor === shown;
    button.onclick = () => pick(floor);
    if (floor === shown && !wasShown) button.scrollIntoView({ block: "nearest", inline: "center" });
  });
}
