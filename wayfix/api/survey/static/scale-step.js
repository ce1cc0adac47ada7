// Setting a plan's scale: by two points and a distance, from another floor, or by its edges.

import { byId, setText } from "../../map/static/dom.js";
import { haveSameShape, setEdges } from "./floors.js";
import { ask } from "./question.js";
import { TwoPoints } from "./two-points.js";
import { readDistance, readNumber, sizeInWords } from "./typed.js";

/** Of the image's diagonal. A finger's error in a shorter line would spoil the scale. */
const SHORTEST_LINE = 0.02;
const EDGES = ["Left (x)", "Bottom (y)", "Right (x)", "Top (y)"];

export class ScaleStep extends TwoPoints {
  constructor(state) {
    super(state);
    byId("other-scale").onclick = () => this.#offerOtherWays();
    byId("unit").onchange = ({ target }) => state.choose({ unit: target.value });
    byId("scale-form").onsubmit = (event) => {
      event.preventDefault();
      state.attempt(() => setEdges(state, this.#edges()));
    };
  }

  enter() {
    const { floor, choices } = this.state;
    this.points = [];
    byId("distance").value = "";
    byId("unit").value = choices.unit ?? "metres";
    if (floor.edges) return;
    if (floor.spots.length || floor.anchors.length) this.#askForEdges();
    else if (this.#twin()) this.#offerOtherWays();
  }

  show() {
    setText(byId("scale-note"), this.#note());
    for (const id of ["distance", "save-scale"]) byId(id).disabled = !this.areSet;
  }

  #note() {
    if (!this.points.length) return "Tap one end of a long wall, or of anything you can measure.";
    if (!this.areSet) return "Now tap its other end.";
    try {
      return `That makes the whole picture ${sizeInWords(this.state, this.#edges())}.`;
    } catch {
      return "How far is it from A to B? Drag a point to adjust it.";
    }
  }

  /** The bottom left corner stays where it is, which at first is 0, 0. */
  #edges() {
    const { site, floor } = this.state;
    const [left, bottom, right, top] = floor.bounds;
    const drawn = site.metresBetween(...this.points);
    if (drawn < SHORTEST_LINE * site.metresBetween([left, bottom], [right, top])) {
      throw new Error("A and B are too near each other. Use something longer.");
    }
    const factor = readDistance(byId("distance").value, byId("unit").value) / drawn;
    return [left, bottom, left + factor * (right - left), bottom + factor * (top - bottom)];
  }

  /** Another floor whose picture seems to show the same area. */
  #twin() {
    const { site, floor } = this.state;
    return site.floors.find((other) => other !== floor && other.isReady
      && other.building === floor.building && haveSameShape(other.image, floor.image));
  }

  #offerOtherWays() {
    const twin = this.#twin();
    if (!twin) return this.#askForEdges();
    const copy = () => setEdges(this.state, twin.edges);
    return ask({
      title: "Set the scale",
      text: `This picture has the same shape as that of ${twin.name}.`,
      answers: [
        { label: `Same as ${twin.name}`, kind: "primary", act: copy },
        { label: "Measure it", act() {} },
        { label: "Give its edges", act: () => this.#askForEdges() },
      ],
    });
  }

  #askForEdges() {
    const { edges } = this.state.floor;
    const valueOf = (at) => (edges ? +edges[at].toPrecision(10) : "");
    const act = (...texts) => {
      const given = texts.map(readNumber);
      if (given[0] < given[2] && given[1] < given[3]) return setEdges(this.state, given);
      throw new Error("Right must be more than left, and top more than bottom.");
    };
    ask({
      title: "The picture's edges",
      text: "To fit it to the floor's scans or anchors, give its edges in their coordinates.",
      fields: EDGES.map((label, at) => ({ label, value: valueOf(at), required: true })),
      answers: [{ label: "Save", kind: "primary", act }],
    });
  }
}
