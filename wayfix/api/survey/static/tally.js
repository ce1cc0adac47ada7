// The site's labels as they are now: the server's coverage, and the walk that it left out.

import { isInside } from "./geometry.js";
import { floorKeyOf } from "./site.js";

export class Tally {
  /** The walk's labelled scans that have coordinates, each with its floor's key. */
  spots = [];

  constructor(site, outbox) {
    const { scans, zones, without } = site.coverage;
    this.scans = scans;
    this.byZone = new Map(zones.map((zone) => [zone.name, zone.scans]));
    const own = outbox.walks.filter((walk) => walk === without || walk === site.ownWalk);
    for (const walk of own) {
      const reply = outbox.replies.get(walk);
      if (reply) this.#add(site, reply, new Set(walk.taps));
    }
  }

  inZone(name) {
    return this.byZone.get(name) ?? 0;
  }

  /** A tap that is not `kept` has been undone since the reply. */
  #add(site, { taps, scans_by_tap: counts, spots }, kept) {
    const count = (name, scans) => this.byZone.set(name, this.inZone(name) + scans);
    taps.forEach((tap, at) => {
      if (!kept.has(tap)) return;
      this.scans += counts[at];
      if (tap.zone) count(tap.zone, counts[at]);
    });
    const shapes = new Map(site.floors.map((floor) => [floor.key, floor.shapes]));
    for (const [at, ...point] of spots.filter(([one]) => kept.has(taps[one]))) {
      const key = floorKeyOf(taps[at]);
      this.spots.push({ key, point });
      const shape = shapes.get(key)?.find(({ outline }) => isInside(outline, point));
      if (shape) count(shape.name, 1);
    }
  }
}
