// The site's labels as they are now: the server's coverage, and the walk that it left out.

import { shapeAt } from "./geometry.js";
import { floorKeyOf } from "./site.js";

export class Tally {
  /** The walk's labelled scans that have coordinates, each with its floor's key. */
  spots = [];

  /** Gives the earlier one if nothing has changed, since the page asks several times a second. */
  static of(site, outbox, earlier) {
    const isOwn = (walk) => walk === site.coverage.without || walk === site.ownWalk;
    const walks = outbox.walks.filter((walk) => isOwn(walk) && outbox.replies.has(walk));
    const parts = [site.floors, ...walks.flatMap((one) => [outbox.replies.get(one), one.revision])];
    const isSame = earlier?.parts.length === parts.length
      && parts.every((part, at) => part === earlier.parts[at]);
    return isSame ? earlier : Object.assign(new Tally(site, outbox, walks), { parts });
  }

  constructor(site, outbox, walks) {
    const { scans, zones } = site.coverage;
    this.scans = scans;
    this.byZone = new Map(zones.map((zone) => [zone.name, zone.scans]));
    for (const walk of walks) this.#add(site, outbox.replies.get(walk), new Set(walk.taps));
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
      const shape = shapeAt(shapes.get(key) ?? [], point);
      if (shape) count(shape.name, 1);
    }
  }
}
