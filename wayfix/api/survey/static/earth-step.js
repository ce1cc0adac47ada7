// Placing the site on the earth, by two points and their latitudes and longitudes.

import { byId, setText } from "../../map/static/dom.js";
import { TwoPoints } from "./two-points.js";
import { readLatLon } from "./typed.js";

const FIELDS = ["earth-a", "earth-b"];
const NOTES = [
  "Positions can then have a latitude and a longitude. Tap a corner that you can find on a map.",
  "Now tap another, far from the first.",
  "Copy each point's coordinates from a map, and paste them here.",
];

export class EarthStep extends TwoPoints {
  constructor(state) {
    super(state);
    const save = (read) => state.attempt(async () => {
      const points = read();
      await state.site.edit((plan) => (plan.on_earth = points));
      state.go("plan");
    });
    byId("forget-earth").onclick = () => save(() => null);
    byId("earth-form").onsubmit = (event) => {
      event.preventDefault();
      const placed = ([x, y], at) => ({ x, y, ...readLatLon(byId(FIELDS[at]).value) });
      save(() => this.points.map(placed));
    };
  }

  enter() {
    const saved = this.state.site.plan.on_earth ?? [];
    this.points = saved.map(({ x, y }) => [x, y]);
    FIELDS.forEach((id, at) => {
      byId(id).value = saved[at] ? `${saved[at].lat}, ${saved[at].lon}` : "";
    });
  }

  show() {
    setText(byId("earth-note"), NOTES[this.points.length]);
    FIELDS.forEach((id, at) => (byId(id).disabled = !this.points[at]));
    byId("save-earth").disabled = !this.areSet;
    byId("forget-earth").hidden = !this.state.site.plan.on_earth;
  }
}
