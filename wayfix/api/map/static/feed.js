// Asking the server, again and again, what has changed.

import { Refusal, getJson } from "./client.js";
import { serverNow, setServerNow } from "./times.js";

/** Between polls: quicker than devices scan. */
const PAUSE_MS = 500;
/** The pause is at least this many times as long as the poll took, so that a busy site rests. */
const PAUSE_PER_POLL = 2;
/** However slow the poll was. */
const LONGEST_PAUSE_MS = 3000;
/** With no reply for this long, the page no longer says that it is live. */
const OVERDUE_MS = 8000;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const nextVisibilityChange = () => new Promise((resolve) => {
  document.addEventListener("visibilitychange", resolve, { once: true });
});

export class Feed {
  /** The last reply, without its devices. */
  latest = null;
  /** When the devices were last brought up to date. */
  updatedAt = null;
  #failure = null;
  #waitingSince = Infinity;
  #cursor = null;

  constructor(site, devices) {
    Object.assign(this, { site, devices });
  }

  /** Why the server is not being heard, or null. */
  get failure() {
    const isOverdue = this.latest && performance.now() - this.#waitingSince > OVERDUE_MS;
    return this.#failure ?? (isOverdue ? "The server is not answering." : null);
  }

  async run(onPoll) {
    for (;;) {
      while (document.hidden) await nextVisibilityChange();
      const started = (this.#waitingSince = performance.now());
      try {
        await this.#poll();
        this.#failure = null;
      } catch (error) {
        this.#cursor = null; // The server may come back with another database.
        this.#failure = error instanceof Refusal
          ? `The server refuses: ${error.message}.`
          : "This page cannot reach the server.";
      }
      this.#waitingSince = Infinity;
      onPoll();
      const rest = PAUSE_PER_POLL * (performance.now() - started);
      await sleep(Math.min(LONGEST_PAUSE_MS, Math.max(PAUSE_MS, rest)));
    }
  }

  async #poll() {
    const after = this.#cursor;
    const { devices, ...reply } = await getJson("map/changes", { site: this.site, after });
    setServerNow(reply.now_ms);
    if (devices && after !== null && reply.erasures !== this.latest.erasures) {
      this.#cursor = null;
      return this.#poll();
    }
    // A page that named no site follows the server's choice until it has something to show.
    if (devices?.length) this.site = reply.site;
    this.latest = reply;
    this.#cursor = devices && this.site !== null ? reply.cursor : null;
    if (!devices) return;
    this.devices.update(devices, after === null);
    this.updatedAt = serverNow();
  }
}
