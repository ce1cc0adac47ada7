// Fetching one device's stays of one day.

import { getJson } from "./client.js";
import { midnight } from "./times.js";

/** Between fetches of the same day, which a late scan or a failure may call for. */
const REFRESH_MS = 20_000;
/** Between fetches for a device that keeps moving. */
const LEAST_GAP_MS = 1000;

export class Stays {
  /** The oldest first, or null until they have come. */
  all = null;
  hasFailed = false;
  #subject = null;
  #stamp = null;
  #fetchedAt = -Infinity;

  async load(site, device, day, onChange) {
    const subject = JSON.stringify([site, device.id, day]);
    const stamp = JSON.stringify([device.since, device.zone, device.isSilent]);
    const waited = performance.now() - this.#fetchedAt;
    const isDue = waited > (stamp === this.#stamp && !this.hasFailed ? REFRESH_MS : LEAST_GAP_MS);
    if (subject === this.#subject && !isDue) return;
    if (subject !== this.#subject) Object.assign(this, { all: null, hasFailed: false });
    [this.#subject, this.#stamp, this.#fetchedAt] = [subject, stamp, Infinity];
    const all = await fetchDay(site, device.id, day).catch(() => null);
    if (subject !== this.#subject) return;
    this.#fetchedAt = performance.now();
    this.hasFailed = all === null;
    this.all = all ?? this.all;
    onChange();
  }
}

async function fetchDay(site, id, day) {
  const path = `v1/sites/${encodeURIComponent(site)}/devices/${encodeURIComponent(id)}/stays`;
  let [since, until] = [day, midnight(day, 1) - 1].map((time) => new Date(time).toISOString());
  const stays = [];
  while (since) {
    const page = await getJson(path, { since, until });
    stays.push(...page.stays);
    since = page.next;
  }
  return stays.map((stay) => ({
    ...stay,
    since: Date.parse(stay.since),
    until: stay.until && Date.parse(stay.until),
  }));
}
