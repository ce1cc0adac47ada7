// Which of its three pages the panel shows, and where the focus goes when that changes.

import { showDetails } from "./details.js";
import { byId } from "./dom.js";
import { Overview } from "./overview.js";
import { Results } from "./results.js";
import { resizeSheet } from "./sheet.js";
import { Timeline } from "./timeline.js";

const PAGES = ["overview", "results", "device"];

export class Panel {
  #subject = null;
  #stay = null;
  /** For each page that was left for a deeper one: how far it was scrolled, and its focus. */
  #left = new Map();
  #page = "overview";

  constructor(state, feed) {
    Object.assign(this, { state, feed });
    this.overview = new Overview(state, feed);
    this.results = new Results(state);
    this.timeline = new Timeline(state, feed);
  }

  show() {
    const { state } = this;
    const page = state.deviceId !== null ? "device" : state.matches ? "results" : "overview";
    const subject = JSON.stringify([state.deviceId, state.query, state.zone, state.group]);
    const before = { scrollTop: byId("panels").scrollTop, focused: document.activeElement };
    if (byId("search").value !== state.query) byId("search").value = state.query;
    for (const id of PAGES) byId(id).hidden = id !== page;
    if (page === "device") showDetails(state, this.feed.updatedAt !== null);
    if (page === "device" && state.device) this.timeline.show();
    if (page === "results") this.results.show();
    if (page === "overview") this.overview.show();
    document.title = state.deviceId === null ? "Wayfix" : `${state.deviceId} · Wayfix`;
    if (subject !== this.#subject) this.#turnTo(page, before);
    if (state.stay && state.stay !== this.#stay) resizeSheet("half");
    [this.#subject, this.#stay] = [subject, state.stay];
  }

  #turnTo(page, before) {
    const step = PAGES.indexOf(page) - PAGES.indexOf(this.#page);
    const returned = step < 0 ? this.#left.get(page) : null;
    if (step > 0) this.#left.set(this.#page, before);
    this.#left.delete(page);
    this.#page = page;
    byId("panels").scrollTop = returned?.scrollTop ?? 0;
    // A phone's keyboard covers the lower half, so results are shown above it.
    const isTyping = document.activeElement === byId("search") && page === "results";
    const { floor, site, devices } = this.state;
    // The board says all that the overview's list of zones would.
    const isSpare = page === "overview" && floor === site.board && devices.all.length;
    resizeSheet(isTyping ? "high" : isSpare ? "low" : "half");
    if (!byId("panels").contains(before.focused)) return;
    const start = byId(page).querySelector("h2[tabindex], #groups button");
    (byId(page).contains(returned?.focused ?? null) ? returned.focused : start)
      ?.focus({ preventScroll: true });
  }
}
