// The site that is surveyed: its plan with the images, and where it has labels.

import { get } from "../../map/static/client.js";
import { numberZones } from "../../map/static/colours.js";
import { addTo, compare, floorKey, floorName, inOrder, sortKey } from "../../map/static/names.js";
import { boundsOf } from "../../map/static/site.js";
import { shapeOf } from "./geometry.js";
import { Poll, call, isFinal, sitePath } from "./server.js";

/** An image that has no scale yet is shown as if it were this wide. */
const UNSCALED_WIDTH_M = 100;
/** After a failure to fetch an image. */
const RETRY_MS = 3000;
/** With no survey. Two cannot tell on which side of them a device is. */
const ENOUGH_ANCHORS = 3;
const CONFLICT = 409;

/** Of a floor, a zone, a tap or a suggestion. */
export const floorKeyOf = ({ building, floor }) => floorKey(building, floor);

export class Site {
  /** Those of the plan and those that only labels or anchors name, by building and going up. */
  floors = [];
  /** The plan's, and those that only labels name, in the order of their names. */
  zones = [];
  /** The walk whose labels are left out of the coverage, because the page adds them itself. */
  ownWalk = null;
  #images = new Map();

  constructor(name, onChange) {
    Object.assign(this, { name, onChange });
    const onAnswer = () => {
      this.#arrange();
      onChange();
    };
    this.planPoll = new Poll(() => this.call("GET", "plan"), onAnswer);
    this.coveragePoll = new Poll(async () => {
      const without = this.ownWalk;
      const parameters = { without: without?.id };
      return { ...await this.call("GET", "coverage", { parameters }), without };
    }, onAnswer);
  }

  get plan() {
    return this.planPoll.answer;
  }

  get coverage() {
    return this.coveragePoll.answer;
  }

  get metresPerUnit() {
    return this.coverage?.metres_per_unit ?? [1, 1];
  }

  /** The plan's, or if it has none those that the live version was given. */
  get anchors() {
    return this.coverage.anchors;
  }

  /** How many more a model should have if it has no survey. */
  get anchorsWanted() {
    return Math.max(0, ENOUGH_ANCHORS - this.anchors.length);
  }

  /** Whether its positions are points, or will be once it is trained. Otherwise they are zones. */
  get hasCoordinates() {
    const { live_has_coordinates: live, has_coordinates: labelled } = this.coverage;
    return live ?? labelled ?? this.floors.length > 0;
  }

  /** Those of a floor, and those of none. */
  zonesOn(floor) {
    return this.zones.filter((zone) => !floor || [null, floor.key].includes(floorKeyOf(zone)));
  }

  call(method, path, options) {
    return call(method, sitePath(this.name, path), options);
  }

  metresBetween([x, y], [otherX, otherY]) {
    const [across, up] = this.metresPerUnit;
    return Math.hypot((otherX - x) * across, (otherY - y) * up);
  }

  /** Has `change` alter a copy of the plan, and stores that. Someone else's changes are kept. */
  async edit(change, parameters) {
    const put = (plan) => {
      change(plan);
      return this.call("PUT", "plan", { json: plan, parameters });
    };
    const plan = await put(structuredClone(this.plan)).catch(async (error) => {
      if (error.status !== CONFLICT) throw error;
      return put(await this.call("GET", "plan"));
    });
    await Promise.all([this.planPoll.refresh(async () => plan), this.coveragePoll.refresh()]);
  }

  /** Stores what `change` makes of the anchors. */
  editAnchors(change) {
    return this.edit((plan) => (plan.anchors = change(plan.anchors ?? this.anchors)));
  }

  /** `picture` once it has come, and `problem` if it cannot be shown. */
  imageOf(floor) {
    if (!floor?.image) return {};
    const { id } = floor.image;
    if (!this.#images.has(id)) this.#fetchImage(id);
    return this.#images.get(id);
  }

  /** An image cannot send a token itself. As an image, an SVG file runs no script. */
  async #fetchImage(id) {
    const picture = new Image();
    this.#images.set(id, {});
    try {
      const reply = await get(sitePath(this.name, `plan/images/${id}`));
      picture.src = URL.createObjectURL(await reply.blob());
      await picture.decode();
      this.#images.set(id, { picture });
    } catch (error) {
      this.#images.set(id, { problem: "This floor's plan cannot be shown." });
      if (!picture.src && !isFinal(error)) setTimeout(() => this.#images.delete(id), RETRY_MS);
    }
    URL.revokeObjectURL(picture.src);
    this.onChange();
  }

  #arrange() {
    const { plan, coverage } = this;
    if (!plan || !coverage) return;
    const parts = new Map();
    const anchors = new Map();
    for (const anchor of coverage.anchors) addTo(anchors, floorKeyOf(anchor), anchor);
    const anchored = [...anchors.values()].map(([{ building, floor }]) => ({ building, floor }));
    const surveyed = coverage.floors.filter((one) => one.spots.length);
    for (const part of [...anchored, ...surveyed, ...plan.floors]) {
      parts.set(floorKeyOf(part), { ...parts.get(floorKeyOf(part)), ...part });
    }
    this.floors = [...parts].map(([key, { building, floor, image, edges, spots = [] }]) => ({
      key, building, floor, image, edges, spots,
      name: floorName(building, floor),
      /** Whether a tap on it is a place. */
      isReady: Boolean(image && edges),
      anchors: anchors.get(key) ?? [],
      bounds: edges ?? (image
        ? this.#unscaled(image)
        : boundsOf([...spots, ...(anchors.get(key) ?? []).map(({ x, y }) => [x, y])])),
      shapes: plan.zones.filter((zone) => zone.outline && floorKeyOf(zone) === key).map(shapeOf),
    })).sort((one, other) =>
      compare(sortKey(one.building), sortKey(other.building)) || one.floor - other.floor);
    const planned = new Set(plan.zones.map((zone) => zone.name));
    const others = coverage.zones.filter(({ name }) => !planned.has(name));
    this.zones = [...plan.zones, ...others.map(({ name }) => ({ name, building: "", floor: null }))]
      .sort((one, other) => compare(sortKey(one.name), sortKey(other.name)));
    numberZones(inOrder(planned));
  }

  #unscaled({ width, height }) {
    const [across, up] = this.metresPerUnit;
    return [0, 0, UNSCALED_WIDTH_M / across, (UNSCALED_WIDTH_M * height) / width / up];
  }
}
