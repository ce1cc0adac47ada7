// Walks on their way to the server. Each is kept in the browser until its last scans are in.
//
// One tab holds a walk, and it alone changes and sends it. Another takes it over once that tab has
// closed or has stopped running.

import { HOUR_MS, MINUTE_MS } from "../../map/static/times.js";
import { clock } from "./clock.js";
import { POLL_TIMEOUT_MS, call, getOverview, isFinal, sitePath } from "./server.js";
import { store, stored, storedUnder } from "./storage.js";

/** Between sendings of a walk that has not changed and is not being watched. */
const RESEND_MS = 5000;
/** After its last tap, a walk is sent for this long, so that scans that were delayed are joined. */
const LATE_SCANS_MS = MINUTE_MS;
/** And this long if its device has sent nothing since: a tag out of reach may keep its scans. */
const KEPT_SCANS_MS = 15 * MINUTE_MS;
/** How long a walk that is complete can still be undone tap by tap. */
const UNDO_MS = HOUR_MS;
/** A tab that has not renewed its hold for this long has been frozen or killed. */
const HOLD_MS = 5000;
const GONE = 410;

const randomId = () =>
  crypto.getRandomValues(new BigUint64Array(1))[0].toString(36).padStart(13, "0");
const TAB = randomId();
const keyOf = (walk) => `walk.${walk.id}`;

const endOf = (tap) => tap.until_ms ?? tap.time_ms;
export const lastTime = (walk) => (walk.taps.length ? endOf(walk.taps.at(-1)) : walk.startedMs);
const isWaiting = (walk) => walk.storedRevision !== walk.revision;

export class Outbox {
  /** Those that this tab holds. */
  walks = [];
  /** The server's last reply about each, with the taps that it was sent. */
  replies = new WeakMap();
  /** Whether the browser would still have the taps after a reload. */
  isDurable = true;
  /** Why the last sending failed, if it may work later. */
  failure = null;
  #holder = TAB;
  /** Those whose taps this page has stamped, by its own reading of the clock. */
  #begun = new WeakSet();
  #sentAt = new WeakMap();
  #sending = new Map();

  /** `onReply` gets a walk, and whether its number of labels has changed. */
  constructor(onReply) {
    this.onReply = onReply;
    addEventListener("pageshow", () => (this.#holder = TAB));
    addEventListener("pagehide", () => {
      this.#holder = null;
      for (const walk of this.walks) this.#save(walk);
    });
    clock.onCorrection = (since, ms) => this.#shift(since, ms);
  }

  /** Taps that the server has not stored. An undo counts as one. */
  get waiting() {
    const count = (walk) => Math.max(1, walk.taps.length - walk.storedTaps);
    return this.walks.filter(isWaiting).reduce((sum, walk) => sum + count(walk), 0);
  }

  begin(site, device) {
    const walk = {
      id: randomId(), site, device, startedMs: clock.now(), taps: [],
      revision: 0, storedRevision: 0, storedTaps: 0, isComplete: false, refusal: null,
    };
    this.walks.push(walk);
    this.#begun.add(walk);
    return walk;
  }

  /** After a tap has been added, ended or removed. */
  changed(walk) {
    walk.revision += 1;
    walk.storedTaps = Math.min(walk.storedTaps, walk.taps.length);
    walk.isComplete = false;
    this.#save(walk);
    this.#sentAt.delete(walk);
  }

  /** Called about once a second. `watched` is sent each time, and stays though it has no taps. */
  tend(watched) {
    this.#takeOver();
    for (const walk of this.walks) {
      const isOld = clock.now() - lastTime(walk) > UNDO_MS;
      const isSpent = walk.taps.length ? walk.isComplete && isOld : !isWaiting(walk);
      if (isSpent && walk !== watched) this.#forget(walk);
      else this.#save(walk);
    }
    const isDue = (walk) => performance.now() - (this.#sentAt.get(walk) ?? -Infinity) > RESEND_MS;
    for (const walk of this.walks) {
      if (walk === watched || (!walk.isComplete && isDue(walk))) this.send(walk);
    }
  }

  /** Sends all of a site's now, and throws if some taps are still not stored. */
  async flush(site) {
    const open = this.walks.filter((walk) => walk.site === site && !walk.isComplete);
    await Promise.all(open.map((walk) => this.#sending.get(walk)));
    await Promise.all(open.map((walk) => this.send(walk)));
    if (open.some((walk) => isWaiting(walk) && !walk.refusal)) {
      throw new Error("Some taps have not reached the server yet. Try again in a moment.");
    }
  }

  /** Has `change` alter each tap of a site, as the server has done to what it stored. */
  revise(site, change) {
    for (const walk of this.walks.filter((one) => one.site === site && one.taps.length)) {
      walk.taps.forEach(change);
      this.changed(walk);
    }
  }

  /** Stops sending a walk, and has `deleteStored` delete it on the server. */
  async remove(id, deleteStored) {
    const walk = this.walks.find((one) => one.id === id);
    this.walks = this.walks.filter((one) => one !== walk);
    await this.#sending.get(walk);
    try {
      await deleteStored();
      store(keyOf({ id }), null); // Another tab that holds it sees this.
    } catch (error) {
      if (walk) this.#hold(walk);
      throw error;
    }
  }

  /** One request at a time for each walk, or an older one could arrive last. */
  send(walk) {
    if (!this.#sending.has(walk)) {
      this.#sentAt.set(walk, performance.now());
      const labelled = () => this.replies.get(walk)?.labelled;
      const before = labelled();
      this.#sending.set(walk, this.#put(walk).finally(() => {
        this.#sending.delete(walk);
        this.onReply(walk, labelled() !== before);
      }));
    }
    return this.#sending.get(walk);
  }

  async #put(walk) {
    try {
      if (clock.unsureSince) await getOverview(walk.device);
      if (!this.#holds(walk)) return;
      const [revision, taps] = [walk.revision, [...walk.taps]];
      const json = { device_id: walk.device, started_ms: walk.startedMs, taps };
      const path = sitePath(walk.site, `walks/${walk.id}`);
      const reply = await call("PUT", path, { json, timeoutMs: POLL_TIMEOUT_MS });
      this.replies.set(walk, { ...reply, taps });
      this.failure = walk.refusal = null;
      if (!reply.is_stored) return;
      walk.storedRevision = revision;
      walk.storedTaps = Math.min(taps.length, walk.taps.length);
      walk.isComplete = !isWaiting(walk) && hasAllScans(walk, reply);
      this.#save(walk);
    } catch (error) {
      if (error.status === GONE && !isWaiting(walk)) this.#forget(walk);
      else if (isFinal(error)) walk.refusal = error.message;
      else this.failure = error.message;
    }
  }

  #holds(walk) {
    const entry = stored(keyOf(walk));
    const isDeleted = !entry && this.isDurable && walk.revision && !isWaiting(walk);
    if (isDeleted || (entry?.tab ?? TAB) !== TAB) {
      this.walks = this.walks.filter((one) => one !== walk);
    }
    return this.walks.includes(walk);
  }

  #save(walk) {
    if (walk.revision && this.#holds(walk)) this.#write(walk);
  }

  #write(walk) {
    const [tab, heldAt, { unsureSince }] = [this.#holder, clock.now(), clock];
    const phoneAheadMs = Date.now() - heldAt;
    this.isDurable = store(keyOf(walk), { walk, tab, heldAt, unsureSince, phoneAheadMs });
  }

  #takeOver() {
    const now = clock.now();
    for (const { walk, tab, heldAt, unsureSince, phoneAheadMs } of storedUnder("walk.")) {
      const isHeld = tab !== null && Math.abs(now - heldAt) < HOLD_MS;
      if (isHeld || tab === TAB || this.walks.some(({ id }) => id === walk.id)) continue;
      // Its tab took a clock that was set forward for a sleep, and closed before it could learn so.
      if (unsureSince && lastTime(walk) > now) {
        shift(walk, unsureSince, phoneAheadMs - (Date.now() - now));
      }
      this.#hold(walk);
    }
  }

  #hold(walk) {
    this.walks = [...this.walks, walk];
    this.#write(walk);
  }

  #forget(walk) {
    if (this.#holds(walk)) store(keyOf(walk), null);
    this.walks = this.walks.filter((one) => one !== walk);
  }

  #shift(since, ms) {
    for (const walk of this.walks.filter((one) => this.#begun.has(one) && lastTime(one) >= since)) {
      shift(walk, since, ms);
      if (walk.taps.length) this.changed(walk);
    }
  }
}

function shift(walk, since, ms) {
  if (walk.startedMs >= since) walk.startedMs += ms;
  let earliest = walk.startedMs;
  for (const tap of walk.taps) {
    const step = tap.time_ms < since ? 0 : Math.max(ms, earliest - tap.time_ms);
    tap.time_ms += step;
    if (tap.until_ms) tap.until_ms += step;
    earliest = endOf(tap);
  }
}

function hasAllScans(walk, { now_ms: now, scans }) {
  const end = lastTime(walk);
  return now - end > (scans.some((scan) => scan.time_ms > end) ? LATE_SCANS_MS : KEPT_SCANS_MS);
}
