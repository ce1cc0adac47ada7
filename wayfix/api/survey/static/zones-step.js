// A floor's zones, or the rooms of a site with no plan: naming, renaming and deleting them.

import { zoneColour } from "../../map/static/colours.js";
import { byId, counted, setText } from "../../map/static/dom.js";
import { floorName } from "../../map/static/names.js";
import { showRows } from "../../map/static/rows.js";
import { askForFloor } from "./floors.js";
import { shapeAt } from "./geometry.js";
import { ask } from "./question.js";
import { floorKeyOf } from "./site.js";
import { readName } from "./typed.js";

/** A zone may have several outlines, on one floor or on many. */
const zoneKey = (zone) => JSON.stringify([zone.name, floorKeyOf(zone), zone.outline]);

function requireUnused(zones, name) {
  if (zones.some((zone) => zone.name === name)) throw new Error(`“${name}” is taken already.`);
}

function addName(site, zone) {
  return site.edit((plan) => {
    requireUnused(plan.zones, zone.name);
    plan.zones.push(zone);
  });
}

export class ZonesStep {
  usesStage = true;

  constructor(state) {
    this.state = state;
    byId("add-plan").onclick = () => askForFloor(state);
    byId("zones-next").onclick = () => state.go(state.floor ? "outline" : "survey");
    byId("name-zone").onclick = () => {
      const { building, floor } = state.floor;
      const act = (text) => addName(state.site, { name: readName(text), building, floor });
      ask({
        title: "Name a zone",
        text: "With no outline, it is surveyed by its name alone.",
        fields: [{ label: "Name", required: true }],
        answers: [{ label: "Add", kind: "primary", act }],
      });
    };
    byId("room-form").onsubmit = (event) => {
      event.preventDefault();
      const [field, { value: floor }] = [byId("room-name"), byId("room-floor")];
      const text = field.value;
      field.focus();
      state.attempt(async () => {
        await addName(state.site, { name: readName(text), floor: floor ? Number(floor) : null });
        // What has been typed since is the next room's.
        if (field.value.startsWith(text)) field.value = field.value.slice(text.length);
      });
    };
  }

  tap(point) {
    const shape = shapeAt(this.state.floor.shapes, point);
    if (shape) this.#askAbout(shape.zone);
  }

  show() {
    const { site, floor, tally, choices } = this.state;
    const zones = site.zonesOn(floor);
    setText(byId("zones-title"), floor ? "Zones" : "Rooms");
    setText(byId("zones-note"), floor
      ? "Zones give positions a name, and report who enters and leaves."
      : "Name each room that you want to tell from the others.");
    byId("zones-note").hidden = zones.length > 0;
    for (const id of ["zones-back", "name-zone"]) byId(id).hidden = !floor;
    for (const id of ["add-plan", "room-form"]) byId(id).hidden = Boolean(floor);
    const next = choices.device ? "Start surveying" : "Choose a device";
    setText(byId("zones-next"), floor ? "Draw a zone" : next);
    byId("zones-next").disabled = floor ? !floor.isReady : !zones.length;
    showRows(byId("zone-list"), zones.map((zone) => ({
      key: zoneKey(zone),
      name: zone.name,
      note: floor ? (zone.outline ? "" : "No outline") : floorName(zone.building, zone.floor),
      value: counted(tally.inZone(zone.name), "scan"),
      colour: zoneColour(zone.name, "solid"),
      act: () => this.#askAbout(zone),
    })));
  }

  #askAbout(zone) {
    const { site, tally, outbox } = this.state;
    const rename = async (text) => {
      const [renamed, to] = [zone.name, readName(text)];
      if (to === renamed) return;
      requireUnused(site.zones, to);
      await site.edit((plan) => {
        for (const one of plan.zones) if (one.name === renamed) one.name = to;
        for (const tag of plan.fixed_tags) if (tag.zone === renamed) tag.zone = to;
      }, { renamed, to });
      outbox.revise(site.name, (tap) => tap.zone === renamed && (tap.zone = to));
    };
    const remove = () => site.edit((plan) => {
      plan.zones = plan.zones.filter((one) => zoneKey(one) !== zoneKey(zone));
    });
    const hasScans = tally.inZone(zone.name) > 0;
    ask({
      title: zone.name,
      text: hasScans ? "If you delete it, its scans stay until you delete their walks." : "",
      fields: [{ label: "Name", value: zone.name }],
      answers: [
        { label: "Rename", kind: "primary", act: rename },
        site.plan.zones.includes(zone) && { label: "Delete", kind: "danger", act: remove },
      ].filter(Boolean),
    });
  }
}
