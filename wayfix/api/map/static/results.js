// A list of devices: those that a search finds, or those of one zone or group.

import { byId, counted, setText } from "./dom.js";
import { floorName } from "./names.js";
import { zoneRows } from "./overview.js";
import { Paging, showRows } from "./rows.js";
import { GROUPS, searchZones } from "./search.js";
import { ago, serverNow } from "./times.js";

/** Zones above a search's devices. More would push those out of sight. */
const MOST_ZONES = 4;

export class Results {
  constructor(state) {
    this.state = state;
    this.paging = new Paging(byId("more-matches"), state.onChange);
  }

  show() {
    const { state } = this;
    const { matches, zone, group } = state;
    const query = state.query.trim();
    const title = query ? `“${query}”` : zone ?? GROUPS.get(group).name;
    const silent = matches.reduce((sum, device) => sum + device.isSilent, 0);
    const ofThem = silent && group !== "silent" ? `, ${silent.toLocaleString("en")} silent` : "";
    const count = counted(matches.length, "device") + ofThem;
    setText(byId("results-title"), title);
    setText(byId("count"), query && !matches.length ? "No device matches." : count);
    const zones = query ? searchZones(state.zoneNames, query).slice(0, MOST_ZONES) : [];
    showRows(byId("matching-zones"), zoneRows(state, zones));
    showRows(byId("matches"), this.paging.shown(matches, title).map((one) => this.#row(one)));
  }

  /** What Enter does: the device of that name, or else the zone, or else the first in the list. */
  pickBest() {
    const { state } = this;
    const wanted = state.query.trim().toLowerCase();
    if (!wanted || !state.matches) return;
    const [device] = state.matches;
    const [zone] = searchZones(state.zoneNames, wanted);
    const isNamed = device?.lowerId.includes(wanted) && zone?.toLowerCase() !== wanted;
    if (device?.lowerId === wanted || isNamed) state.choose(device.id);
    else if (zone !== undefined) state.list({ zone });
  }

  #row(device) {
    const { id, zone, latestZone, building, level, locatedAt, heardAt } = device;
    const place = [zone ?? latestZone, floorName(building, level)].filter(Boolean).join(" · ");
    return {
      key: id,
      mark: `dot ${device.state(serverNow())}`,
      name: id,
      note: locatedAt === null ? "No fix" : place,
      value: ago(locatedAt ?? heardAt),
      act: () => this.state.choose(id),
    };
  }
}
