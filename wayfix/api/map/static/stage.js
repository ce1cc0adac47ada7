// The two canvases, which are painted only while something on them changes.

import { colour } from "./colours.js";
import { MOST_WITH_TRAILS, drawChosen, drawDevices, marksOf } from "./device-layer.js";
import { GLIDE_MS } from "./devices.js";
import { byId, setText } from "./dom.js";
import { drawFloor } from "./floor-layer.js";
import { Labels } from "./labels.js";
import { addTo, floorKey } from "./names.js";
import { drawChosenZone, drawOccupants, middleOf } from "./occupant-layer.js";
import { ago, moment, serverNow } from "./times.js";
import { mayAnimate } from "./view.js";

/** With more devices in view, they jump to their new places: a frame takes too long to glide. */
const MOST_GLIDING = 10_000;
/** Finer screens are drawn at this density, which looks as sharp and has half the pixels. */
const MOST_PIXEL_RATIO = 2;
/** The longest that the scale bar may be. */
const SCALE_BAR_PX = 90;

export class Stage {
  /** The device under the pointer. */
  hovered = null;
  #marks = [];
  #covered = [];
  #zoneCounts = new Map();
  /** Lists of the devices that have a zone alone, by shape, and the boxes that were drawn. */
  #occupants = new Map();
  #pills = [];
  #floorDrawn = [];
  #revision = 0;
  #glideUntil = 0;
  #isQueued = false;

  constructor(state) {
    this.state = state;
  }

  /** After any change to the state. */
  update() {
    const { devices, floor, site, matchSet, zone: listed } = this.state;
    if (devices.revision !== this.#revision) this.#glideUntil = performance.now() + GLIDE_MS;
    this.#revision = devices.revision;
    const isDrawn = Boolean(floor) && floor !== site.board;
    [this.#zoneCounts, this.#occupants] = [new Map(), new Map()];
    for (const device of isDrawn ? this.state.devicesOn(floor) : []) {
      this.#zoneCounts.set(device.zone, (this.#zoneCounts.get(device.zone) ?? 0) + 1);
      const isMatch = !matchSet || listed !== null || matchSet.has(device);
      if (device.latestZone && isMatch) addTo(this.#occupants, site.shapeOf(device).zone, device);
    }
    byId("blank").hidden = Boolean(floor) || !site.hasTried;
    byId("map").hidden = floor === site.board;
    for (const id of ["zoom", "legend", "scale"]) byId(id).hidden = !isDrawn;
    byId("legend").classList.toggle("pills", site.hasCoordinates === false);
    byId("anchor-legend").hidden = !floor?.anchors.length;
    this.#covered = controlBoxes();
    this.repaint();
  }

  repaint() {
    if (this.#isQueued) return;
    this.#isQueued = true;
    requestAnimationFrame(() => {
      this.#isQueued = false;
      this.paint();
    });
  }

  /** A pill has a device, or else the name of the zone whose other devices it counts. */
  pillAt([left, top]) {
    return this.#pills.find(({ box: [x, y, width, height] }) =>
      x <= left && left <= x + width && y <= top && top <= y + height);
  }

  /** The nearest device to a pixel, if any is within reach. */
  deviceAt([left, top], reach) {
    let nearest = this.pillAt([left, top])?.device ?? null;
    for (const { device, x, y } of this.#marks) {
      const distance = Math.hypot(x - left, y - top);
      if (distance <= reach) [nearest, reach] = [device, distance];
    }
    return nearest;
  }

  paint() {
    const { view, floor, devices } = this.state;
    const now = performance.now();
    const isMoving = view.advance(now);
    const glides = mayAnimate() && this.#marks.length <= MOST_GLIDING;
    const onFloor = devices.byFloor.get(floor?.key) ?? [];
    this.#marks = marksOf(view, onFloor, glides ? now : Infinity, serverNow());
    this.#paintFloor();
    this.#paintDevices();
    if (isMoving || (glides && now < this.#glideUntil)) this.repaint();
  }

  #paintFloor() {
    const { view, floor, markedZones } = this.state;
    const drawn = [
      floor, view.x, view.y, view.scale, view.width, view.height, devicePixelRatio,
      [...markedZones].join("\n"), colour("ground"),
      ...(floor?.plans ?? []).map((plan) => plan.image),
    ];
    if (drawn.every((part, at) => part === this.#floorDrawn[at])) return;
    this.#floorDrawn = drawn;
    drawFloor(penOf(byId("floor-layer"), view, false), view, floor, markedZones);
    showScale(view.scale);
  }

  #paintDevices() {
    const { view, floor, device: chosen, matchSet } = this.state;
    const pen = penOf(byId("map"), view, true);
    pen.clearRect(0, 0, view.width, view.height);
    if (!floor) return;
    const [matched, unmatched] = [[], []];
    for (const mark of this.#marks) {
      if (mark.device === chosen) continue;
      (!matchSet || matchSet.has(mark.device) ? matched : unmatched).push(mark);
    }
    // Beside a chosen device, the others' radii would hide its own.
    drawDevices(pen, view, matched, unmatched, !chosen);
    const labels = new Labels(pen, view, this.#covered);
    this.#paintChosen(pen, labels);
    const hovered = this.hovered !== chosen && this.#markOf(this.hovered);
    if (hovered) labels.tag(hovered, hovered.device.id, ago(hovered.device.locatedAt), "ink");
    const named = matched.length <= MOST_WITH_TRAILS ? matched : [];
    for (const mark of named) labels.keepClearOf(mark);
    this.#paintZones(labels);
    for (const mark of named) if (mark !== hovered) labels.device(mark, ageUnlessRecent(mark));
    labels.anchors(floor.anchors, "muted");
  }

  #paintZones(labels) {
    const { view, floor, device: chosen, stay } = this.state;
    const chosenZone = this.#chosenZone();
    this.#pills = [];
    for (const zone of floor.zones) {
      const devices = this.#occupants.get(zone) ?? [];
      const past = zone === chosenZone && stay && `Here at ${moment(stay.since)}`;
      const isOccupied = devices.length || past;
      const pills = isOccupied ? drawOccupants(labels, zone, devices, chosen, past) : [];
      this.#pills.push(...pills);
      const middle = isOccupied && !pills.length && middleOf(view, zone);
      if (middle && past) labels.tag(middle, past, "", "ink");
      else if (middle && zone === chosenZone) labels.tag(middle, chosen.id, "", "chosen");
      const hasCount = labels.zone(zone, this.#zoneCounts.get(zone.name));
      const box = middle && devices.length && !hasCount && labels.count(middle, devices.length);
      if (box) this.#pills.push({ box, zone: zone.name });
    }
  }

  /** The shape on this floor of the chosen stay's or device's zone, if it has a zone alone. */
  #chosenZone() {
    const { floor, site, device, stay } = this.state;
    const isAlone = stay ? stay.position?.x == null : device?.latestZone;
    const found = isAlone && site.shapeOf(stay ? { ...stay, level: stay.floor } : device);
    return found?.floor === floor ? found.zone : null;
  }

  #paintChosen(pen, labels) {
    const { view, floor, device, stay } = this.state;
    const zone = this.#chosenZone();
    if (zone) drawChosenZone(pen, view, zone);
    const place = stay?.position;
    const past = place?.x != null && floorKey(place.building, place.floor) === floor.key
      && { x: view.screenX(place.x), y: view.screenY(place.y) };
    const present = this.#markOf(device);
    if (present) drawChosen(pen, view, present, past ? 0 : device.radius);
    if (past) drawChosen(pen, view, past, place.accuracy_m);
    if (past) labels.tag(past, `Here at ${moment(stay.since)}`, "", "ink");
    if (present) labels.tag(present, device.id, ageUnlessRecent(present), "chosen");
    for (const mark of [past, present].filter(Boolean)) labels.keepClearOf(mark, 10);
  }

  #markOf(device) {
    return device && this.#marks.find((mark) => mark.device === device);
  }
}

const ageUnlessRecent = ({ state, device }) => (state === "recent" ? "" : ago(device.locatedAt));

/** Of the controls that lie over the canvas, which no label may be under. */
export function controlBoxes() {
  const origin = byId("stage").getBoundingClientRect();
  return ["floor-picker", "zoom", "legend", "scale"].map((id) => {
    const { x, y, width, height } = byId(id).getBoundingClientRect();
    return [x - origin.x, y - origin.y, width, height];
  });
}

export function penOf(canvas, view, alpha) {
  const ratio = Math.min(MOST_PIXEL_RATIO, devicePixelRatio);
  const [width, height] = [view.width, view.height].map((size) => Math.round(size * ratio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d", { alpha });
  pen.setTransform(ratio, 0, 0, ratio, 0, 0);
  return pen;
}

export function showScale(scale) {
  const power = 10 ** Math.floor(Math.log10(SCALE_BAR_PX / scale));
  const metres = power * ([5, 2].find((step) => step * power * scale <= SCALE_BAR_PX) ?? 1);
  byId("scale").style.width = `${metres * scale}px`;
  setText(byId("scale"), metres < 1000 ? `${+metres.toPrecision(1)} m` : `${metres / 1000} km`);
}
