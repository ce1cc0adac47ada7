// The chosen device's day: a strip of its hours, and a list of its stays.

import { zoneColour } from "./colours.js";
import { byId, element, fill, setText } from "./dom.js";
import { floorName } from "./names.js";
import { Paging, showRows } from "./rows.js";
import { Stays } from "./stays.js";
import {
  HOUR_MS, MINUTE_MS, dayName, duration, isoDate, midnight, moment, parseDate, serverNow, timeOfDay,
} from "./times.js";

/** A shorter gap between two stays is only the time between two scans. */
const LEAST_GAP_MS = 2 * MINUTE_MS;

const endOf = (stay) => stay.until ?? Math.max(stay.since, serverNow());

export class Timeline {
  #stays = new Stays();
  /** The times at the strip's two ends. */
  #span = [0, 1];

  constructor(state, feed) {
    Object.assign(this, { state, feed });
    this.paging = new Paging(byId("more-stays"), state.onChange);
    byId("earlier").onclick = () => this.#pickDay(midnight(this.#day, -1));
    byId("later").onclick = () => this.#pickDay(midnight(this.#day, 1));
    byId("day").onchange = ({ target }) => {
      const day = parseDate(target.value);
      if (day > 0) this.#pickDay(day);
    };
    byId("strip").onclick = (event) => this.#pickNearest(event);
  }

  get #day() {
    return this.state.day ?? midnight(serverNow());
  }

  show() {
    const { state } = this;
    const day = this.#day;
    this.#stays.load(this.feed.site, state.device, day, state.onChange);
    const { all, hasFailed } = this.#stays;
    setText(byId("day-name"), dayName(day));
    if (byId("day").shown !== day) {
      Object.assign(byId("day"), { shown: day, value: isoDate(day), max: isoDate(serverNow()) });
    }
    byId("later").disabled = state.day === null;
    const note = all?.length === 0 ? "It has no stays on this day." : "";
    setText(byId("day-note"), hasFailed ? "Its stays cannot be fetched just now." : note);
    this.#showStrip(all ?? [], day);
    const rows = this.#rows(all ?? [], day).reverse();
    showRows(byId("stays"), this.paging.shown(rows, `${day} ${state.deviceId}`));
  }

  #pickDay(day) {
    this.state.pickDay(day < midnight(serverNow()) ? day : null);
  }

  /** A short stay is too thin to hit, so a tap takes the nearest. */
  #pickNearest({ clientX }) {
    const { left, width } = byId("strip").getBoundingClientRect();
    const [start, end] = this.#span;
    const time = start + ((clientX - left) / width) * (end - start);
    const away = (stay) => Math.max(stay.since - time, time - endOf(stay));
    const nearer = (one, other) => (away(other) < away(one) ? other : one);
    this.state.pickStay(this.#stays.all.reduce(nearer));
  }

  /** It spans the whole hours that have stays. */
  #showStrip(stays, day) {
    byId("strip").hidden = byId("hours").hidden = !stays.length;
    if (!stays.length) return;
    const hours = (time, round) => day + round((time - day) / HOUR_MS) * HOUR_MS;
    const start = Math.max(day, hours(stays[0].since, Math.floor));
    const last = Math.min(midnight(day, 1), hours(endOf(stays.at(-1)), Math.ceil));
    const end = Math.max(start + HOUR_MS, last);
    this.#span = [start, end];
    const percent = (time) => 100 * Math.min(1, Math.max(0, (time - start) / (end - start)));
    const entries = stays.map((stay) => ({ key: stay.since, stay }));
    fill(byId("strip"), entries, () => element("i"), (segment, { stay }) => {
      segment.className = stay.since === this.state.stay?.since ? "picked" : "";
      segment.style.left = `${percent(stay.since)}%`;
      segment.style.right = `${100 - percent(endOf(stay))}%`;
      segment.style.setProperty("--colour", zoneColour(stay.zone, "solid"));
    });
    const ticks = [start, (start + end) / 2, end].map((key) => ({ key }));
    fill(byId("hours"), ticks, () => element("span"), (tick, { key }) => {
      setText(tick, timeOfDay(key));
    });
  }

  #rows(stays, day) {
    const { state } = this;
    return stays.flatMap((stay, at) => {
      const floor = floorName(stay.building, stay.floor);
      const until = stay.until === null ? "now" : moment(stay.until, day);
      const row = {
        key: stay.since,
        name: stay.zone ?? "At one spot",
        note: [`${moment(stay.since, day)} – ${until}`, floor].filter(Boolean).join(" · "),
        value: duration(endOf(stay) - stay.since),
        colour: zoneColour(stay.zone, "solid"),
        isPressed: stay.since === state.stay?.since,
        act: () => state.pickStay(stay),
      };
      const gap = at ? stay.since - endOf(stays[at - 1]) : 0;
      const gapRow = { key: -stay.since, kind: "gap", name: "Not located", value: duration(gap) };
      return gap < LEAST_GAP_MS ? [row] : [gapRow, row];
    });
  }
}
