// A site's anchors: those that devices have heard lately, and those that are placed on this floor.

import { byId, fillSelect, setText } from "../../map/static/dom.js";
import { compare, inOrder, sortKey } from "../../map/static/names.js";
import { Paging, showRows } from "../../map/static/rows.js";
import { ago } from "../../map/static/times.js";
import { KINDS, isRecent } from "./reception.js";
import { POLL_TIMEOUT_MS, Poll } from "./server.js";
import { REACH_PX } from "./stage.js";
import { lengthInWords, readName } from "./typed.js";

const POLL_MS = 1000;
const DEVICES_POLL_MS = 4000;
const PURPOSE = "Place these to get positions with no survey.";

const byName = (one, other) => compare(sortKey(one.name), sortKey(other.name));

/** Those keep the server's order. The rest go by name, so that they stay under a finger. */
const isHeld = (heard) => heard.dbm !== null || heard.range_m !== null;

export class AnchorsStep {
  usesStage = true;
  #list = "heard";

  constructor(state) {
    this.state = state;
    this.paging = new Paging(byId("more-anchors"), state.onChange);
    this.heardPoll = new Poll(() => state.site.call("GET", "heard", {
      parameters: { device_id: state.choices.device },
      timeoutMs: POLL_TIMEOUT_MS,
    }), state.onChange);
    for (const button of byId("anchor-lists").children) {
      button.onclick = () => {
        this.#list = button.value;
        state.onChange();
      };
    }
    byId("held-device").onchange = ({ target }) => {
      state.choose({ device: target.value || undefined });
      this.heardPoll.refresh();
      this.enter();
    };
    byId("anchor-search").oninput = state.onChange;
    byId("anchor-search-form").onsubmit = (event) => {
      event.preventDefault();
      state.attempt(() => this.#open({ name: readName(byId("anchor-search").value) }));
    };
    byId("anchors-next").onclick = () => state.go("train");
  }

  enter() {
    // Once it is shown, since a hidden list cannot be scrolled.
    queueMicrotask(() => (byId("anchor-list").parentElement.scrollTop = 0));
  }

  leave() {
    byId("anchor-search").value = "";
  }

  tick() {
    this.heardPoll.every(POLL_MS);
    this.state.overviewPoll.every(DEVICES_POLL_MS);
  }

  tap(point) {
    const { site, floor, view } = this.state;
    const away = ({ x, y }) => site.metresBetween([x, y], point) * view.scale;
    const [nearest] = floor.anchors.filter((one) => away(one) < REACH_PX)
      .sort((one, other) => away(one) - away(other));
    if (nearest) this.#open(nearest);
  }

  marks() {
    return { namesAnchors: true };
  }

  show() {
    const { site, floor, choices, overviewPoll } = this.state;
    const query = byId("anchor-search").value.trim().toLowerCase();
    const rows = (this.#list === "heard" ? this.#heardRows() : this.#placedRows())
      .filter(({ name }) => name.toLowerCase().includes(query));
    showRows(byId("anchor-list"), this.paging.shown(rows, `${this.#list} ${query}`));
    setText(byId("no-anchors"), this.#note(rows, query));
    for (const button of byId("anchor-lists").children) {
      button.ariaPressed = button.value === this.#list;
    }
    setText(byId("placed-count"), floor.anchors.length.toLocaleString("en"));
    const devices = overviewPoll.answer.devices.map((device) => device.device_id);
    const options = inOrder(new Set([...devices, choices.device].filter(Boolean)))
      .map((id) => [id, `Loudest for ${id}`]);
    fillSelect(byId("held-device"), [["", "Find one by a device that you hold…"], ...options],
      choices.device ?? "");
    byId("add-anchor").hidden = !query;
    byId("anchors-next").hidden = Boolean(query);
    byId("anchors-next").disabled = site.anchorsWanted > 0;
    setText(byId("anchors-next"), site.anchorsWanted ? `Place ${site.anchorsWanted} more` : "Next");
  }

  #note(rows, query) {
    const { answer, failure } = this.heardPoll;
    if (failure) return `${failure.message} Trying again…`;
    if (rows.length) return this.state.site.anchors.length ? "" : PURPOSE;
    if (query) return "None has such a name. Add it if it is right.";
    if (this.#list === "placed") return "None is on this floor yet.";
    return answer?.anchors.length
      ? "All that have been heard are placed."
      : "None heard yet. Switch a tag or a scanner on nearby, or type a name.";
  }

  #heardRows() {
    const placed = new Set(this.state.site.anchors.map((anchor) => anchor.heard_as));
    const free = (this.heardPoll.answer?.anchors ?? []).filter(({ name }) => !placed.has(name));
    return [...free.filter(isHeld), ...free.filter((heard) => !isHeld(heard)).sort(byName)]
      .map((heard) => this.#row({ name: heard.name }, heard));
  }

  #placedRows() {
    const heard = new Map(this.heardPoll.answer?.anchors.map((one) => [one.name, one]));
    return [...this.state.floor.anchors].sort(byName)
      .map((anchor) => this.#row(anchor, heard.get(anchor.heard_as)));
  }

  #row(anchor, heard) {
    const { state } = this;
    const unheard = this.heardPoll.answer?.is_complete ? "Not heard lately: check its name" : "";
    const readings = [
      heard?.range_m != null && lengthInWords(state, heard.range_m),
      heard?.dbm != null && `${Math.round(heard.dbm)} dBm`.replace("-", "−"),
    ];
    return {
      key: anchor.name,
      name: anchor.name,
      note: heard ? `${KINDS[heard.kind].title} · ${ago(heard.last_heard_ms)}` : unheard,
      value: readings.filter(Boolean).join(" · "),
      mark: `dot ${isRecent(heard) ? "recent" : "silent"}`,
      act: () => this.#open(anchor),
    };
  }

  #open(anchor) {
    const { state } = this;
    state.anchor = state.site.anchors.find(({ name }) => name === anchor.name) ?? anchor;
    state.go("anchor");
  }
}
