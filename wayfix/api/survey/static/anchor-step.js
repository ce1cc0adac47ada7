// One anchor: placing, moving, renaming and removing it.

import { byId, setText } from "../../map/static/dom.js";
import { confirm } from "./question.js";
import { floorKeyOf } from "./site.js";
import { lengthUnit, readName, readNumber } from "./typed.js";

/** A taller one is more likely centimetres, or a height above the ground and not the floor. */
const MOST_HEIGHT_M = 50;

export class AnchorStep {
  usesStage = true;
  /** Where it hangs, once that is known. */
  points = [];
  #opened = null;
  #shownHeight = "";

  constructor(state) {
    this.state = state;
    byId("anchor-form").onsubmit = (event) => {
      event.preventDefault();
      state.attempt(() => this.#replaceWith(this.#asTyped()));
    };
    byId("remove-anchor").onclick = () => confirm(
      `Remove ${state.anchor.name}?`,
      "Positions follow after the next training.",
      "Remove the anchor",
      () => this.#replaceWith(),
    );
  }

  get #isPlaced() {
    return "x" in this.state.anchor;
  }

  /** Also when another floor is picked, which keeps what has been typed. */
  enter() {
    const { anchor, floor, site } = this.state;
    this.points = this.#isPlaced && floorKeyOf(anchor) === floor.key ? [[anchor.x, anchor.y]] : [];
    if (anchor === this.#opened && !byId("anchor-step").hidden) return;
    this.#opened = anchor;
    // A site's anchors mostly hang at one height.
    const { z } = (this.#isPlaced ? anchor : site.anchors.at(-1)) ?? {};
    this.#shownHeight = z == null ? "" : `${+(z * this.#typedPerUnit).toFixed(2)}`;
    byId("anchor-name").value = anchor.name;
    byId("anchor-height").value = this.#shownHeight;
  }

  tap(point) {
    if (this.state.acceptsTap(point)) this.points = [point];
  }

  marks() {
    const pins = this.points.map((point) => ({ point }));
    return { namesAnchors: true, pins, withoutAnchor: this.state.anchor.name };
  }

  show() {
    const { name: unit } = lengthUnit(this.state);
    setText(byId("anchor-title"), this.state.anchor.name);
    setText(byId("anchor-note"), this.points.length
      ? `Drag it or tap again to move it. Its height above the floor (${unit}) is optional.`
      : "Tap where it hangs. Zoom in to be exact.");
    byId("anchor-height").placeholder = `Height, ${unit}`;
    byId("remove-anchor").hidden = !this.#isPlaced;
    byId("save-anchor").disabled = !this.points.length;
  }

  get #typedPerUnit() {
    return this.state.site.coverage.height_unit_m / lengthUnit(this.state).metres;
  }

  #asTyped() {
    const { anchor, floor: { building, floor }, site } = this.state;
    const [[x, y]] = this.points;
    const text = byId("anchor-height").value.trim();
    let z = text ? readNumber(text) / this.#typedPerUnit : null;
    if (this.#isPlaced && text === this.#shownHeight) ({ z } = anchor); // Not rounded, then.
    else if (z < 0 || z * site.coverage.height_unit_m > MOST_HEIGHT_M) {
      throw new Error(`Give its height above its own floor, in ${lengthUnit(this.state).name}.`);
    }
    return { ...anchor, name: readName(byId("anchor-name").value), x, y, z, building, floor };
  }

  async #replaceWith(...anchors) {
    const { state } = this;
    const old = this.#isPlaced && state.anchor.name;
    await state.site.editAnchors((all) => [...all.filter(({ name }) => name !== old), ...anchors]);
    state.go("anchors");
  }
}
