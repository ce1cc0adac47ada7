// The panel's first page: how many devices there are, and how many are in each zone.

import { zoneColour } from "./colours.js";
import { byId, element, fill, setText } from "./dom.js";
import { Paging, showRows } from "./rows.js";
import { GROUPS } from "./search.js";

export function zoneRows(state, names) {
  const { byZone } = state.devices;
  const { hasCoordinates, trainedZones } = state.site;
  const most = [...byZone.values()].reduce((most, { devices }) => Math.max(most, devices), 1);
  return names.map((name) => {
    const { devices = 0, silent = 0 } = byZone.get(name) ?? {};
    const isNew = hasCoordinates !== null && !trainedZones.has(name) && !devices;
    return {
      key: name,
      kind: "zone",
      name,
      note: silent ? `${silent.toLocaleString("en")} silent` : isNew ? "not yet trained" : "",
      value: devices.toLocaleString("en"),
      share: devices / most,
      colour: zoneColour(name, "solid"),
      act: () => state.list({ zone: name }),
    };
  });
}

export class Overview {
  constructor(state, feed) {
    Object.assign(this, { state, feed });
    this.paging = new Paging(byId("more-zones"), state.onChange);
  }

  show() {
    const { devices } = this.state;
    const { latest, updatedAt } = this.feed;
    const isEmpty = Boolean(latest) && !devices.all.length;
    byId("groups").hidden = !devices.all.length;
    byId("welcome").hidden = !isEmpty;
    if (isEmpty) {
      const isNew = latest.version === null && this.state.site.failure === null;
      byId("first-survey").hidden = !(isNew && latest.takes_scans);
      setText(byId("no-devices"), updatedAt ? "No devices yet" : "No devices known");
      byId("no-version").hidden = !isNew || latest.takes_scans;
      byId("with-intake").hidden = !latest.takes_scans;
      byId("without-intake").hidden = latest.takes_scans;
    }
    this.#showGroups();
    this.#showZones(isEmpty ? [] : this.state.zoneNames);
  }

  #showGroups() {
    const { state } = this;
    const parts = () => [element("span", "value"), element("span", "name")];
    const make = () => element("li", "", element("button", "", ...parts()));
    const groups = [...GROUPS].map(([key, group]) => ({ key, ...group }));
    fill(byId("groups"), groups, make, ({ firstChild: button }, { key, name, has }) => {
      const count = state.devices.all.reduce((sum, device) => sum + has(device), 0);
      setText(button.firstChild, count.toLocaleString("en"));
      setText(button.lastChild, name);
      button.onclick = () => state.list({ group: key });
    });
  }

  #showZones(names) {
    const { floor } = this.state;
    const drawn = new Set(floor?.zones.map((zone) => zone.name));
    const isHere = (name) => drawn.has(name);
    const isElsewhere = (name) => !isHere(name);
    const shown = this.paging.shown([...names.filter(isHere), ...names.filter(isElsewhere)]);
    for (const [id, belongs] of [["zones-here", isHere], ["zones-elsewhere", isElsewhere]]) {
      const rows = zoneRows(this.state, shown.filter(belongs));
      showRows(byId(id), rows);
      byId(`${id}-title`).hidden = !rows.length;
    }
    setText(byId("zones-elsewhere-title"), drawn.size ? "Other zones" : "Zones");
  }
}
