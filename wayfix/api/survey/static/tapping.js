// Turning what the user does into a walk's taps. A tap says only what the page has seen to be so.

import { MINUTE_MS } from "../../map/static/times.js";
import { clock } from "./clock.js";
import { lastTime } from "./outbox.js";
import { Reception } from "./reception.js";
import { connection } from "./server.js";

/** On one visit to a room: enough to have been to its corners. */
export const ROOM_SCANS = 20;
/** A tap whose scans have not come ends this many periods after they were due. */
const SPARE_PERIODS = 3;
/** And no sooner than this, which allows for a slow network. */
const LEAST_WAIT_MS = 15_000;
/** A phone that is left lying must not label a tag that someone else carries off. */
const LONGEST_TAP_MS = 10 * MINUTE_MS;
/** Someone who taps elsewhere before a tap has ended has been on the way, at this pace at least. */
const STROLL_M_S = 0.8;
/** And for this long, if they pick another room. */
const BETWEEN_ROOMS_MS = 10_000;
/** A leg that took this much longer than a stroll had a stop in it, at a place that is unknown. */
const LONGEST_STOP_MS = 20_000;
/** A new walk begins at the first break after this, and at the latest after twice as long. */
const WALK_MS = 20 * MINUTE_MS;
const WALK_TAPS = 400;
/** With a longer gap between ticks, the page was not running. */
const STALL_MS = 5000;

export class Tapping {
  /** The walk that gets new taps. */
  walk = null;
  /** The tap at a spot or in a room that is collecting scans. */
  open = null;
  /** Whether the next waypoint is joined to the last. */
  isWalking = false;
  /** Why the last tap ended: enough, time, user, away, slow or undone. */
  ending = null;
  /** The tap that was undone last. */
  undone = null;
  reception = new Reception();
  #tickedAt = 0;

  constructor(outbox, site, onEnd) {
    Object.assign(this, { outbox, site, onEnd });
    clock.onJump = () => this.#leave();
    document.addEventListener("visibilitychange", () => document.hidden && this.stop("away"));
  }

  get isBusy() {
    return this.open !== null || this.isWalking;
  }

  /** This site's walks that have taps, in the order of their last ones. */
  get walks() {
    return this.outbox.walks.filter((walk) => walk.site === this.site.name && walk.taps.length)
      .sort((one, other) => lastTime(one) - lastTime(other));
  }

  get last() {
    return this.walks.at(-1)?.taps.at(-1);
  }

  /** The scans that the server has joined to the last tap. */
  get scansOfLast() {
    const reply = this.outbox.replies.get(this.walks.at(-1));
    return reply?.scans_by_tap[reply.taps.indexOf(this.last)] ?? 0;
  }

  get wanted() {
    return this.open?.zone ? ROOM_SCANS : this.reception.spotScans;
  }

  /** With no server to count them: how long the open tap's scans should take. */
  get expectedMs() {
    const { periodMs } = this.reception;
    return Math.min(LONGEST_TAP_MS, (this.wanted + 1) * periodMs);
  }

  /** Makes sure that there is a walk for this device, and that it is not too long. */
  carry(device) {
    const { walk, outbox } = this;
    if (walk && walk.device !== device) {
      this.stop();
      this.reception = new Reception();
    }
    const isUsable = walk?.device === device && outbox.walks.includes(walk);
    if (isUsable && (this.isBusy || !this.#isLong(1))) return;
    this.#begin(device);
  }

  /** `place` is a spot on a floor, or a zone. */
  stay(place) {
    const [now, earlier] = [this.tick(), this.open];
    if (earlier) {
      const leftAt = now - (place.zone ? BETWEEN_ROOMS_MS : this.#strollMs(earlier, place));
      if (leftAt > earlier.time_ms) earlier.until_ms = Math.round(leftAt);
      else this.walk.taps.pop();
    }
    this.open = this.#add(place, now, true);
  }

  pass(place) {
    const now = this.tick();
    const from = this.isWalking && this.walk.taps.at(-1);
    const isSlow = from && now - from.time_ms > this.#strollMs(from, place) + LONGEST_STOP_MS;
    if (from && this.#isLong(2)) {
      this.#begin(this.walk.device);
      this.walk.startedMs = from.time_ms;
      this.walk.taps.push({ ...from, walked: false });
    }
    this.#add({ ...place, walked: Boolean(from) && !isSlow }, now, false);
    this.isWalking = true;
    if (isSlow) this.ending = "slow";
  }

  stop(why = "user") {
    this.tick();
    if (this.isBusy) this.#end(why);
  }

  /** Before a change of floor, of way or of step. */
  rest() {
    this.stop();
    this.ending = null;
  }

  undo() {
    const walk = this.walks.at(-1);
    if (!walk) return;
    const tap = walk.taps.pop();
    this.isWalking &&= Boolean(tap.walked);
    [this.open, this.ending, this.undone] = [null, "undone", tap];
    this.outbox.changed(walk);
    this.outbox.send(walk);
  }

  takeReply(walk) {
    const reply = this.outbox.replies.get(walk);
    if (walk === this.walk && reply) this.reception = new Reception(reply.scans, reply.now_ms);
  }

  /** Called several times a second. Only this lengthens a tap. Returns the time. */
  tick() {
    const now = clock.now();
    if (performance.now() - this.#tickedAt > STALL_MS) this.#leave();
    this.#tickedAt = performance.now();
    const { open, reception } = this;
    if (!open) return now;
    open.until_ms = Math.max(open.until_ms, now);
    const spare = Math.max(LEAST_WAIT_MS, SPARE_PERIODS * reception.periodMs);
    const allowed = this.expectedMs + (connection.isLost ? 0 : spare);
    if (this.scansOfLast >= this.wanted) this.#end("enough");
    else if (now - open.time_ms > Math.min(LONGEST_TAP_MS, allowed)) this.#end("time");
    return now;
  }

  /** The page has not been running, so the tap ends at the last tick. */
  #leave() {
    if (this.isBusy) this.#end("away");
  }

  #end(why) {
    if (this.open) this.outbox.changed(this.walk);
    [this.open, this.isWalking, this.ending] = [null, false, why];
    this.onEnd(why);
  }

  #begin(device) {
    [this.open, this.isWalking] = [null, false];
    this.walk = this.outbox.begin(this.site.name, device);
    this.outbox.send(this.walk);
  }

  #add(place, now, lasts) {
    const { walk, outbox } = this;
    // A better reading of the server's clock may have put it back a little.
    const time = Math.max(now, lastTime(walk) + 1);
    const tap = { ...place, time_ms: time, ...(lasts && { until_ms: time }) };
    walk.taps.push(tap);
    this.ending = null;
    outbox.changed(walk);
    outbox.send(walk);
    return tap;
  }

  #isLong(times) {
    const { startedMs, taps } = this.walk;
    return clock.now() - startedMs > times * WALK_MS || taps.length >= times * WALK_TAPS;
  }

  #strollMs(from, to) {
    return (1000 * this.site.metresBetween([from.x, from.y], [to.x, to.y])) / STROLL_M_S;
  }
}
