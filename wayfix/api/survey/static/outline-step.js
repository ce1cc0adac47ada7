// Drawing a zone: a rectangle by two corners, or any shape by all of them.

import { byId, setText } from "../../map/static/dom.js";
import { rectangle } from "./geometry.js";
import { TwoPoints } from "./two-points.js";
import { readName } from "./typed.js";

const NOTES = {
  rectangle: ["Tap one corner of the zone.", "Now tap the opposite corner."],
  corners: ["Tap each corner of the zone in turn.", "Tap the next corner.", "Tap the next corner."],
};

export class OutlineStep extends TwoPoints {
  #shape = "rectangle";

  constructor(state) {
    super(state);
    for (const button of byId("shapes").children) {
      button.onclick = () => {
        this.#shape = button.value;
        this.points = [];
        state.onChange();
      };
    }
    byId("undo-corner").onclick = () => {
      this.points.pop();
      state.onChange();
    };
    byId("outline-form").onsubmit = (event) => {
      event.preventDefault();
      state.attempt(() => this.#save());
    };
  }

  get #outline() {
    return this.#shape === "rectangle" && this.areSet ? rectangle(...this.points) : this.points;
  }

  enter() {
    this.points = [];
    byId("zone-name").value = "";
  }

  tap(point) {
    if (this.#shape === "rectangle") super.tap(point);
    else this.points.push(point);
  }

  marks() {
    return { outline: this.#outline, pins: this.points.map((point) => ({ point })) };
  }

  show() {
    const advice = NOTES[this.#shape][this.points.length];
    const more = this.#shape === "corners" ? "Tap any more corners, then name" : "Name";
    setText(byId("outline-note"), advice ?? `${more} the zone. Drag a corner to adjust it.`);
    for (const button of byId("shapes").children) button.ariaPressed = button.value === this.#shape;
    byId("undo-corner").disabled = !this.points.length;
    byId("save-outline").disabled = Boolean(advice);
  }

  /** It takes the place of a zone that had only the name. */
  async #save() {
    const { site, floor: { building, floor } } = this.state;
    const name = readName(byId("zone-name").value);
    const zone = { name, building, floor, outline: this.#outline };
    await site.edit((plan) => {
      plan.zones = [...plan.zones.filter((one) => one.outline || one.name !== name), zone];
    });
    this.state.go("zones");
  }
}
