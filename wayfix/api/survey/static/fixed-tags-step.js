// A site's fixed tags: how far each is answered from its spot, and which look moved.

import { byId, counted, setText } from "../../map/static/dom.js";
import { compare, floorName, sortKey } from "../../map/static/names.js";
import { showRows } from "../../map/static/rows.js";
import { HOUR_MS, ago, serverNow } from "../../map/static/times.js";
import { POLL_TIMEOUT_MS, Poll, sentence } from "./server.js";
import { floorKeyOf } from "./site.js";
import { lengthInWords, percent } from "./typed.js";

const POLL_MS = 2000;
/** So that a tag which has gone silent still shows its last figures. */
const DAYS = 7;
const PURPOSE = "Leave a device at a known spot, and name it here. Its error shows how good the"
  + " positions really are, and helps to judge each new model.";

export class FixedTagsStep {
  constructor(state) {
    this.state = state;
    this.poll = new Poll(() => state.site.call("GET", "fixed-tags", {
      parameters: { days: DAYS },
      timeoutMs: POLL_TIMEOUT_MS,
    }), state.onChange);
    byId("add-fixed-tag").onclick = () => this.#open({ device_id: "" });
  }

  get usesStage() {
    return this.state.site.hasCoordinates;
  }

  enter() {
    this.poll.refresh();
  }

  tick() {
    this.poll.every(POLL_MS);
  }

  marks() {
    const isHere = (tag) => tag.x !== null && floorKeyOf(tag) === this.state.floor.key;
    return {
      pins: this.#tags.flatMap((tag, at) =>
        (isHere(tag) ? { point: [tag.x, tag.y], text: `${at + 1}`, fill: "suggested" } : [])),
    };
  }

  show() {
    const { site } = this.state;
    const isReady = this.usesStage ? site.floors.some((floor) => floor.isReady) : site.zones.length;
    const lines = [...this.#summary(), !isReady && "To add one, first make the site's plan."];
    setText(byId("fixed-tags-note"), lines.filter(Boolean).join("\n"));
    showRows(byId("fixed-tag-list"), this.#tags.map((tag) => this.#row(tag)));
    byId("add-fixed-tag").disabled = !isReady;
  }

  /** The plan's, which has a change sooner than the errors do. */
  get #tags() {
    return [...this.state.site.plan.fixed_tags]
      .sort((one, other) => compare(sortKey(one.device_id), sortKey(other.device_id)));
  }

  #summary() {
    const { answer, failure } = this.poll;
    if (failure) return [`${failure.message} Trying again…`];
    if (!this.#tags.length) return [PURPOSE];
    if (!this.state.site.coverage.live) return ["They are measured once a model is live."];
    const [day, errors] = Object.entries(answer?.days ?? {}).at(-1) ?? [];
    const when = day === new Date(serverNow()).toISOString().slice(0, 10) ? "Today" : day;
    const figures = errors && `${this.#figure(errors)}, over ${counted(errors.scans, "scan")}`;
    return [figures && `${when}: ${figures}.`, ...answer?.remarks ?? []];
  }

  #figure({ mean_error_m: error, right, located }) {
    if (!located) return "no fix";
    return error === null
      ? `${percent(right / located)} right`
      : `${lengthInWords(this.state, error)} off`;
  }

  #row(tag) {
    const isSame = (one) => JSON.stringify(one.tag) === JSON.stringify(tag);
    const { note, latest, last_heard_ms: heardMs } = this.poll.answer?.tags.find(isSame) ?? {};
    const spot = tag.x === null ? tag.zone : floorName(tag.building, tag.floor);
    return {
      key: tag.device_id,
      name: tag.device_id,
      note: [note && sentence(note).slice(0, -1), spot, heardMs && ago(heardMs)]
        .filter(Boolean).join(" · "),
      value: latest?.scans ? this.#figure(latest) : "",
      mark: tag.x === null ? "unmarked" : "numbered",
      kind: note || serverNow() - heardMs > HOUR_MS ? "doubtful" : "",
      act: () => this.#open(tag),
    };
  }

  #open(tag) {
    this.state.fixedTag = tag;
    if (tag.floor != null) this.state.choose({ floor: floorKeyOf(tag) });
    this.state.go("fixed-tag");
  }
}
