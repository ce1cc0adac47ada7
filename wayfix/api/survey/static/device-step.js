// Choosing the device to carry, from those heard lately.

import { byId, setText } from "../../map/static/dom.js";
import { compare, sortKey } from "../../map/static/names.js";
import { showRows } from "../../map/static/rows.js";
import { ago } from "../../map/static/times.js";
import { authorization } from "../../map/static/token.js";
import { siteQuery } from "./frame.js";
import { ask } from "./question.js";
import { KINDS, isRecent, readingsOf } from "./reception.js";
import { openSite } from "./site-step.js";
import { store, stored } from "./storage.js";

const POLL_MS = 1000;

export class DeviceStep {
  #hadDevices = null;

  constructor(state) {
    this.state = state;
    byId("device-search").oninput = ({ target }) => this.#search(target.value.trim());
  }

  enter() {
    const { site, overviewPoll } = this.state;
    const server = new URL(".", location).href.slice(0, -1);
    const base = authorization().Authorization ? `${server}/t/TOKEN` : server;
    const query = site.name === overviewPoll.answer.default_site ? "" : siteQuery(site.name);
    setText(byId("scan-command"), `wayfix scan --send '${base}/v1/scans${query}' --every 3`);
    setText(byId("scan-address"), `${base}/v1/scans${query}`);
    setText(byId("find3-address"), base);
    byId("scan-token").hidden = base === server;
    byId("loopback").hidden = !/^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);
  }

  leave() {
    byId("device-search").value = "";
    if (this.state.query) this.#search("");
  }

  tick() {
    this.state.overviewPoll.every(POLL_MS);
  }

  show() {
    const { site, overviewPoll, choices, query } = this.state;
    const isHere = (device) => device.site === site.name;
    // Not the latest first, or the rows would change places under a finger.
    const devices = [...overviewPoll.answer.devices].sort((one, other) =>
      isRecent(other) - isRecent(one) || isHere(other) - isHere(one)
      || compare(sortKey(one.device_id), sortKey(other.device_id)));
    showRows(byId("device-list"), devices.map((device) => ({
      key: JSON.stringify([device.device_id, device.site]),
      name: device.device_id,
      note: isHere(device)
        ? `${KINDS[device.kind].verb} ${readingsOf(device)}`
        : `Sends to the site “${device.site}”`,
      value: ago(device.last_heard_ms),
      mark: `dot ${isRecent(device) ? "recent" : "silent"}`,
      isPressed: device.device_id === choices.device,
      act: () => this.#choose(device),
    })));
    const hasDevices = devices.length > 0;
    byId("device-search").hidden = !hasDevices && !query;
    const waiting = query ? "None has such a name. Listening…" : "None heard yet. Listening…";
    setText(byId("no-devices"), hasDevices ? "" : waiting);
    if (hasDevices !== this.#hadDevices && !query) byId("connecting").open = !hasDevices;
    this.#hadDevices = hasDevices;
  }

  #search(query) {
    this.state.query = query;
    this.state.overviewPoll.refresh();
  }

  #choose({ device_id: device, site: other }) {
    const { state } = this;
    const carry = () => {
      state.choose({ device });
      state.go("survey");
    };
    if (other === state.site.name) return carry();
    const change = () => {
      store(`site.${other}`, { ...stored(`site.${other}`), device });
      openSite(other);
    };
    return ask({
      title: `${device} sends to another site`,
      text: `It can survey “${state.site.name}”. But it sends to “${other}”, so it will not`
        + " appear on this site's map until you change that.",
      answers: [
        { label: "Carry it anyway", kind: "primary", act: carry },
        { label: `Survey “${other}” instead`, act: change },
      ],
    });
  }
}
