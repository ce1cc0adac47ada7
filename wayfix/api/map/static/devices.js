// Every device of the site, as the server last gave it.

import { addTo, compare, floorKey, sortKey } from "./names.js";
import { MINUTE_MS } from "./times.js";

/** A device slides to its new position for this long, so that the eye can follow it. */
export const GLIDE_MS = 600;
/** Positions in a trail: enough to show a direction. */
const TRAIL_POSITIONS = 8;
/** An older position is drawn pale, as the legend says. */
const RECENT_MS = 2 * MINUTE_MS;

class Device {
  x = null;
  y = null;
  floor = null;
  locatedAt = null;
  trail = [];

  constructor(id) {
    this.id = id;
    this.lowerId = id.toLowerCase();
    this.order = sortKey(id);
  }

  update([, building, level, x, y, radius, zone, ...rest], now) {
    // Only a position with a zone alone has the last two. `zone` is that of the device's stay.
    const [since, locatedAt, heardAt, isSilent, latestZone = null, confidence = null] = rest;
    const floor = floorKey(building, level);
    if (x !== this.x || y !== this.y || floor !== this.floor) {
      const goesOn = x !== null && this.x !== null && floor === this.floor && !this.isSilent;
      const left = goesOn ? this.glideLeft(now) : 0;
      // The way back from the new position to where it is drawn now.
      this.backX = goesOn ? this.x + this.backX * left - x : 0;
      this.backY = goesOn ? this.y + this.backY * left - y : 0;
      this.trail = goesOn ? [...this.trail.slice(1 - TRAIL_POSITIONS), [this.x, this.y]] : [];
      this.movedAt = now;
    }
    Object.assign(this, { floor, building, level, x, y, radius, zone });
    Object.assign(this, { since, locatedAt, heardAt, isSilent, latestZone, confidence });
  }

  /** From 1 as it sets off to 0 on arrival. */
  glideLeft(now) {
    return (1 - Math.min(1, Math.max(0, (now - this.movedAt) / GLIDE_MS))) ** 2;
  }

  /** Whether its latest scan got no fix. */
  get hasNoFix() {
    return this.locatedAt === null || this.heardAt > this.locatedAt;
  }

  /** The name of its colour. */
  state(serverNow) {
    if (this.locatedAt === null) return "unlocated";
    if (this.isSilent) return "silent";
    return Math.abs(serverNow - this.locatedAt) < RECENT_MS ? "recent" : "old";
  }
}

export class Devices {
  byId = new Map();
  /** In the order of their names. */
  all = [];
  /** Lists of those that have coordinates, by floor key. */
  byFloor = new Map();
  /** Lists of those that have a zone alone, by zone. Under null are those that have left theirs. */
  inZone = new Map();
  /** Counts of devices and of the silent among them, by zone. */
  byZone = new Map();
  /** It goes up with each change. */
  revision = 0;

  update(rows, isWhole) {
    if (!rows.length && !isWhole) return;
    const now = performance.now();
    const before = this.byId;
    if (isWhole) this.byId = new Map();
    for (const row of rows) {
      const device = before.get(row[0]) ?? new Device(row[0]);
      device.update(row, now);
      this.byId.set(device.id, device);
    }
    if (isWhole || this.byId.size !== this.all.length) {
      this.all = [...this.byId.values()].sort((one, other) => compare(one.order, other.order));
    }
    this.#group();
    this.revision++;
  }

  #group() {
    this.byFloor = new Map();
    this.inZone = new Map();
    this.byZone = new Map();
    for (const device of this.all) {
      const { floor, zone, latestZone } = device;
      if (latestZone !== null) addTo(this.inZone, zone, device);
      else if (floor !== null) addTo(this.byFloor, floor, device);
      if (zone !== null) {
        if (!this.byZone.has(zone)) this.byZone.set(zone, { devices: 0, silent: 0 });
        const counts = this.byZone.get(zone);
        counts.devices++;
        counts.silent += device.isSilent;
      }
    }
  }
}
