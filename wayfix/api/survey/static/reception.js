// What the carried device's latest scans say about it: its rhythm, and what is going wrong.

import { counted } from "../../map/static/dom.js";
import { MINUTE_MS, duration, serverNow } from "../../map/static/times.js";

/** For a device that has not sent two scans yet: what a laptop or a phone takes. */
const ASSUMED_PERIOD_MS = 5000;
/** At one spot. More places teach a model more than more scans of one place. */
const SPOT_SCANS = 3;
/** A slow device gives fewer, so that nobody stands much longer than this. */
const SPOT_WAIT_MS = 15_000;
/** The gaps that give the period: few, so that it follows a device that changes its pace. */
const LATEST_GAPS = 9;
/** A device is silent after this many of its periods, and never sooner than a hitch in the WiFi. */
const SILENT_PERIODS = 3;
const LEAST_SILENCE_MS = 6000;
/** The server waits up to this long for a late receiver before it makes a scan of sightings. */
const LATE_RECEIVER_MS = 10_000;
/** Scans that arrive closer together than this were sent at once. */
const SAME_BATCH_MS = 100;
/** So many repeats or weak scans in a row get a warning. One alone means little. */
const POOR_IN_A_ROW = 2;

/** For each kind of reading: what it is from, how a device has it, and what too few mean. */
export const KINDS = {
  access_point: { title: "Access point", verb: "Hears", few: "The device hears too few" },
  beacon: { title: "Beacon", verb: "Hears", few: "The device hears too few" },
  receiver: { title: "Receiver", verb: "Heard by", few: "The device is heard by too few" },
  ranging: { title: "Ranging anchor", verb: "Measures", few: "The device measures too few" },
};

const nounOf = ({ kind }) => KINDS[kind].title.toLowerCase();

/** Of a scan, or of a device's latest. */
export const readingsOf = (scan) => counted(scan.access_points, nounOf(scan));

/** Of a device or an anchor, which may not have been heard at all. */
export const isRecent = (heard) => serverNow() - heard?.last_heard_ms < MINUTE_MS;

/** The median gap. */
function periodOf(times) {
  const gaps = times.slice(1).map((time, at) => time - times[at]).slice(-LATEST_GAPS);
  return gaps.sort((one, other) => one - other)[Math.floor(gaps.length / 2)];
}

export class Reception {
  /** `scans` are the server's, the oldest first. `askedMs` is when it gave them. */
  constructor(scans = [], askedMs = 0) {
    Object.assign(this, { scans, askedMs });
    this.latest = scans.at(-1);
    const fresh = scans.filter((scan) => scan.state !== "repeat");
    const sinceOnly = fresh.length ? askedMs - fresh[0].arrived_ms : 0;
    /** Between scans that can be labelled. */
    this.periodMs = periodOf(fresh.map((scan) => scan.time_ms))
      || Math.max(ASSUMED_PERIOD_MS, sinceOnly);
    const arrivals = scans.map((scan) => scan.arrived_ms).sort((one, other) => one - other);
    this.heardMs = arrivals.at(-1);
    const batches = arrivals.filter((time, at) => !(time - arrivals[at - 1] < SAME_BATCH_MS));
    this.sendingMs = periodOf(batches) ?? ASSUMED_PERIOD_MS;
  }

  /** How many scans to wait for at a spot. */
  get spotScans() {
    return Math.max(1, Math.min(SPOT_SCANS, Math.round(SPOT_WAIT_MS / this.periodMs)));
  }

  get isSilent() {
    const allowed = Math.max(LEAST_SILENCE_MS, SILENT_PERIODS * this.sendingMs)
      + (this.latest?.kind === "receiver" ? LATE_RECEIVER_MS : 0);
    return this.askedMs > 0 && !(this.askedMs - this.heardMs < allowed);
  }

  /** Null if all is well. */
  get warning() {
    const latest = this.scans.slice(-POOR_IN_A_ROW);
    const keeps = (state) => latest.filter((scan) => scan.state === state).length === POOR_IN_A_ROW;
    if (this.isSilent) {
      const since = this.latest ? `for ${duration(this.askedMs - this.heardMs)}` : "lately";
      const senders = this.latest?.kind === "receiver" ? "and its receivers are" : "is";
      return `No scan ${since}. Check that the device ${senders} on and connected.`;
    }
    if (keeps("repeat")) return "The device is repeating an old scan. Only fresh scans count.";
    if (!keeps("weak")) return null;
    return `${KINDS[this.latest.kind].few} ${nounOf(this.latest)}s here for a scan to count.`;
  }
}
