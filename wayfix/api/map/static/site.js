// The site's floors, with the zones and plans of its live version.

import { get, getJson } from "./client.js";
import { numberZones } from "./colours.js";
import { compare, floorKey, floorName, sortKey } from "./names.js";

/** After a failure to fetch the floors, which is costly to repeat on every poll. */
const RETRY_MS = 3000;

/** Left, bottom, right and top, or null with no points. */
export function boundsOf(points) {
  if (!points.length) return null;
  const bounds = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of points) {
    bounds[0] = Math.min(bounds[0], x);
    bounds[1] = Math.min(bounds[1], y);
    bounds[2] = Math.max(bounds[2], x);
    bounds[3] = Math.max(bounds[3], y);
  }
  return bounds;
}

class Floor {
  constructor({ building, floor: level, places = [], area = [], zones = [] }, plans) {
    Object.assign(this, { building, level, places, area });
    this.key = floorKey(building, level);
    this.name = floorName(building, level);
    this.zones = zones.map((zone) => ({ ...zone, bounds: boundsOf(zone.rings.flat()) }));
    this.plans = plans.filter(
      (plan) => plan.floor === level && (plan.building ?? building) === building,
    );
    this.bounds = boundsOf([
      ...area.flat(),
      ...places,
      ...this.zones.flatMap((zone) => zone.rings.flat()),
      ...this.plans.flatMap(({ edges }) => [edges.slice(0, 2), edges.slice(2)]),
    ]);
  }
}

export class Site {
  metresPerUnit = [1, 1];
  zoneNames = [];
  plans = [];
  floors = new Map();
  /** Why the floors cannot be had, or null. */
  failure = null;
  #loaded = null;
  #notBefore = 0;

  /** Whether it has tried to get its floors, with or without success. */
  get hasTried() {
    return this.#loaded !== null || this.failure !== null;
  }

  /** Fetches the floors if they are not this version's. */
  async load(site, version, onChange) {
    const wanted = JSON.stringify([site, version]);
    if ((wanted === this.#loaded && !this.failure) || performance.now() < this.#notBefore) return;
    this.#notBefore = Infinity;
    try {
      const basemap = await getJson("map/basemap", { site });
      // With a problem it has no floors, which must not replace those that are shown.
      if (!basemap.problem || !this.hasTried) this.#take(basemap, onChange);
      this.failure = basemap.problem;
      if (!this.failure) this.#loaded = wanted;
    } catch {
      this.failure = "The server did not give them.";
    }
    this.#notBefore = this.failure ? performance.now() + RETRY_MS : 0;
    onChange();
  }

  #take({ metres_per_unit: metresPerUnit, zones: zoneNames, plans, floors }, onChange) {
    Object.assign(this, { metresPerUnit, zoneNames, plans });
    numberZones(zoneNames);
    this.floors = new Map(floors.map((one) => new Floor(one, plans)).map((one) => [one.key, one]));
    plans.forEach((plan, number) => loadPlan(plan, number).then(onChange));
  }

  /** What is wrong with the plans. With no survey, only devices show which floors there are. */
  planProblems() {
    const floors = [...this.floors.values()];
    const isUnused = (plan) => floors.length && !floors.some((one) => one.plans.includes(plan));
    const unused = (plan) => `${plan.name} is for a floor on which no device has been.`;
    const problemOf = (plan) => plan.problem ?? (isUnused(plan) && unused(plan));
    return this.plans.map(problemOf).filter(Boolean);
  }

  /** A device or a stay may be on a floor that the live version lacks. */
  floorAt(building, level) {
    const key = floorKey(building, level);
    if (key === null) return null;
    if (!this.floors.has(key)) {
      this.floors.set(key, new Floor({ building: building ?? "", floor: level }, this.plans));
    }
    return this.floors.get(key);
  }

  /** By building, and then from the lowest up. */
  orderedFloors() {
    return [...this.floors.values()].sort((one, other) =>
      compare(sortKey(one.building), sortKey(other.building)) || one.level - other.level);
  }

  /** The floor that a zone is drawn on, and its shape there. The preferred floor comes first. */
  findZone(name, preferred) {
    for (const floor of [preferred, ...this.floors.values()]) {
      const zone = floor?.zones.find((one) => one.name === name);
      if (zone) return { floor, zone };
    }
    return null;
  }
}

/** An image cannot send a token itself. As an image, an SVG file runs no script. */
async function loadPlan(plan, number) {
  const image = new Image();
  try {
    image.src = URL.createObjectURL(await (await get(`map/plans/${number}`)).blob());
    await image.decode();
    plan.image = image;
  } catch {
    plan.problem ??= `${plan.name} cannot be shown: it is missing, or is not a whole image.`;
  } finally {
    URL.revokeObjectURL(image.src);
  }
}
