// The site's floors and zones, from its plan and its live version.

import { getJson, request } from "./client.js";
import { numberZones } from "./colours.js";
import { addTo, compareFloors, floorKey, floorName } from "./names.js";

/** After a failure to fetch the floors, which is costly to repeat on every poll. */
const RETRY_MS = 3000;
/** For a plan of 20 MiB at about 1 Mbit/s. */
const IMAGE_TIMEOUT_MS = 180_000;
/** After a failure, as when a phone has lost its network. */
const IMAGE_RETRY_MS = 15_000;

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
  constructor({ building, floor: level, places = [], area = [], zones = [], anchors = [] }, plans) {
    Object.assign(this, { building, level, places, area, anchors });
    this.key = floorKey(building, level);
    this.name = floorName(building, level);
    this.zones = zones.map((zone) => ({ ...zone, bounds: boundsOf(zone.rings.flat()) }));
    this.plans = plans.filter(
      (plan) => plan.floor === level && (plan.building ?? building) === building,
    );
    this.bounds = boundsOf([
      ...area.flat(),
      ...places,
      ...anchors.map(({ x, y }) => [x, y]),
      ...this.zones.flatMap((zone) => zone.rings.flat()),
      ...this.plans.flatMap(({ edges }) => [edges.slice(0, 2), edges.slice(2)]),
    ]);
  }
}

export class Site {
  metresPerUnit = [1, 1];
  /** Of the live version, or null if there is none. */
  hasCoordinates = null;
  isUnsurveyed = false;
  trainedZones = new Set();
  /** The live version's and the plan's. */
  zoneNames = [];
  plans = [];
  floors = new Map();
  /** It stands among the floors, and shows every zone as a tile. */
  board = Object.assign(new Floor({ building: "", floor: "zones" }, []), { name: "All zones" });
  /** Why the floors cannot be had, or null. */
  failure = null;
  #loaded = null;
  #notBefore = 0;
  /** Lists of floors and shapes, and of buildings and levels, by zone. */
  #shapes = new Map();
  #places = new Map();
  /** Promises, by path, so that a change to a zone fetches no image again. */
  #images = new Map();

  /** Whether it has tried to get its floors, with or without success. */
  get hasTried() {
    return this.#loaded !== null || this.failure !== null;
  }

  /** Fetches the floors if they are not this version's and this plan's. */
  async load({ site, version, plan_revision: revision }, onChange) {
    const wanted = JSON.stringify([site, version, revision]);
    if ((wanted === this.#loaded && !this.failure) || performance.now() < this.#notBefore) return;
    this.#notBefore = Infinity;
    try {
      const basemap = await getJson("map/basemap", { site });
      // With a problem it lacks floors, and must not replace those that are shown.
      if (!basemap.problem || !this.hasTried) this.#take(basemap);
      this.failure = basemap.problem;
      if (!this.failure) this.#loaded = wanted;
    } catch {
      this.failure = "The server did not give them.";
    }
    this.#notBefore = this.failure ? performance.now() + RETRY_MS : 0;
    onChange();
  }

  #take({ metres_per_unit: metresPerUnit, has_coordinates: hasCoordinates, plans, ...basemap }) {
    const trainedZones = new Set(basemap.zones);
    const zoneNames = [...new Set([...trainedZones, ...basemap.named.map(({ name }) => name)])];
    Object.assign(this, { metresPerUnit, hasCoordinates, trainedZones, zoneNames, plans });
    this.isUnsurveyed = basemap.unsurveyed;
    numberZones(zoneNames);
    const floors = basemap.floors.map((one) => new Floor(one, plans)).filter((one) => one.bounds);
    this.floors = new Map(floors.map((one) => [one.key, one]));
    [this.#shapes, this.#places] = [new Map(), new Map()];
    for (const floor of floors) {
      for (const zone of floor.zones) addTo(this.#shapes, zone.name, { floor, zone });
    }
    for (const { name, building, floor: level } of basemap.named) {
      if (level !== null || building) addTo(this.#places, name, { building, level });
    }
    const paths = new Set(plans.map(({ path }) => path));
    this.#images = new Map([...this.#images].filter(([path]) => paths.has(path)));
  }

  /** A floor's images are fetched once it is shown, since a campus may have hundreds. */
  loadPlans(floor, onChange) {
    for (const plan of floor?.plans ?? []) {
      if (performance.now() < plan.notBefore) continue;
      plan.notBefore = Infinity;
      if (!this.#images.has(plan.path)) this.#images.set(plan.path, loadImage(plan.path));
      this.#images.get(plan.path).then((image) => {
        plan.image = image;
        if (!image) {
          this.#images.delete(plan.path);
          plan.notBefore = performance.now() + IMAGE_RETRY_MS;
        }
        onChange();
      });
    }
  }

  /** Whether some zone can only be shown on the board. */
  get needsBoard() {
    if (this.hasCoordinates !== null) return !this.hasCoordinates;
    return this.zoneNames.some((name) => !this.#shapes.has(name));
  }

  /** What is wrong with the plans. With no survey, only devices show which floors there are. */
  planProblems() {
    const floors = [...this.floors.values()];
    const isUnused = (plan) => floors.length && !floors.some((one) => one.plans.includes(plan));
    const unused = (plan) => `${plan.name} is for a floor on which no device has been.`;
    const failed = (plan) =>
      `${plan.name} cannot be shown: it could not be fetched, or is not a whole image.`;
    const problemOf = (plan) =>
      plan.problem ?? (plan.image === null ? failed(plan) : isUnused(plan) && unused(plan));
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

  orderedFloors() {
    return [...this.floors.values()].sort(compareFloors);
  }

  /** Pairs of a heading and zones' names. A zone on no floor, or on several, is in the last. */
  zonesByFloor(names) {
    const [floors, byTitle, others] = [[], new Map(), []];
    for (const name of names) {
      const places = this.#places.get(name) ?? [];
      const [title, ...more] = new Set(places.map((one) => floorName(one.building, one.level)));
      if (!title || more.length) others.push(name);
      else {
        if (!byTitle.has(title)) floors.push({ ...places[0], title });
        addTo(byTitle, title, name);
      }
    }
    const groups = floors.sort(compareFloors).map(({ title }) => [title, byTitle.get(title)]);
    return [...groups, [groups.length ? "Other zones" : "", others]];
  }

  /** The floor that a zone is drawn on, and its shape there. The preferred floor comes first. */
  findZone(name, preferred) {
    const shapes = this.#shapes.get(name) ?? [];
    return shapes.find(({ floor }) => floor === preferred) ?? shapes[0] ?? null;
  }

  /** The same for a device or a stay with a zone alone, which must be on that floor or on none. */
  shapeOf({ zone, building, level }) {
    const found = this.findZone(zone, this.floors.get(floorKey(building, level)));
    return found && (level ?? found.floor.level) === found.floor.level ? found : null;
  }
}

/** Null if it fails. An image cannot send a token itself. As an image, an SVG runs no script. */
async function loadImage(path) {
  const image = new Image();
  try {
    const reply = await request(path, { timeoutMs: IMAGE_TIMEOUT_MS });
    image.src = URL.createObjectURL(await reply.blob());
    await image.decode();
    return image;
  } catch {
    return null;
  } finally {
    URL.revokeObjectURL(image.src);
  }
}
