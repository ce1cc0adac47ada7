// Whether the site has floor plans, and what can be done with one.

import { byId, counted, setText } from "../../map/static/dom.js";
import { askForFloor, askForImage, askToRemoveFloor } from "./floors.js";
import { ask } from "./question.js";
import { sizeInWords } from "./typed.js";

export class KindStep {
  constructor(state) {
    byId("with-plan").onclick = () => askForFloor(state);
    byId("without-plan").onclick = () => {
      state.choose({ roomsOnly: true });
      state.go("zones");
    };
  }

  show() {}
}

export class PlanStep {
  usesStage = true;

  constructor(state) {
    this.state = state;
    byId("to-scale").onclick = () => state.go("scale");
    byId("to-zones").onclick = () => state.go("zones");
    byId("to-anchors").onclick = () => state.go("anchors");
    byId("add-floor").onclick = () => askForFloor(state);
    byId("floor-menu").onclick = () => ask({
      title: state.floor.name,
      answers: [
        state.floor.isReady && { label: "Place on the earth", act: () => state.go("earth") },
        { label: "Replace the plan", act: () => askForImage(state) },
        { label: "Remove the floor", kind: "danger", act: () => askToRemoveFloor(state) },
      ].filter(Boolean),
    });
  }

  show() {
    const { state } = this;
    const [note, next, act] = this.#advice();
    setText(byId("plan-title"), state.floor.name);
    setText(byId("plan-note"), note);
    setText(byId("plan-next"), next);
    byId("plan-next").onclick = act;
    for (const id of ["to-scale", "floor-menu"]) byId(id).disabled = !state.floor.image;
    byId("to-anchors").disabled = !state.floor.isReady;
  }

  /** So that one sees whether the picture fits the scans that the floor has. */
  marks() {
    return this.state.floor.spots.length ? { covered: [] } : {};
  }

  #advice() {
    const { state } = this;
    const { site, floor, choices } = state;
    if (!floor.image) return ["It has no plan yet.", "Add its plan", () => askForImage(state)];
    if (!floor.edges) return ["It has no scale yet.", "Set the scale", () => state.go("scale")];
    const zones = site.zonesOn(floor).length;
    const facts = [
      sizeInWords(state, floor.edges),
      zones ? counted(zones, "zone") : "zones are optional",
      floor.anchors.length && counted(floor.anchors.length, "anchor"),
      site.plan.on_earth && "on the earth",
    ];
    const next = choices.device ? "Survey this floor" : "Choose a device";
    return [facts.filter(Boolean).join(" · "), next, () => state.go("survey")];
  }
}
