// What the user is looking at, and each way in which that can change.

import { Devices } from "./devices.js";
import { addTo, inOrder } from "./names.js";
import { GROUPS, searchDevices, searchZones } from "./search.js";
import { Site, boundsOf } from "./site.js";
import { View } from "./view.js";

/** A followed device may wander in this share of the view before the view moves after it. */
const FOLLOWED_WITHIN = 0.6;
/** In pixels per metre. From further out than this, where rooms are specks, a pick zooms in. */
const LEAST_USEFUL_SCALE = 5;
const PICKED_SCALE = 12;

export class State {
  site = new Site();
  devices = new Devices();
  view = new View();
  floor = null;

  /** What the list is of: typed words, one zone or one of the groups. */
  query = "";
  zone = null;
  group = null;

  deviceId = null;
  isFollowing = false;
  /** The midnight that starts the timeline's day, or null for today. */
  day = null;
  stay = null;

  /** These follow from the rest. Matches are null while there is no list. */
  floors = [];
  zoneNames = [];
  matches = null;
  matchSet = null;
  markedZones = new Set();

  #isFloorPicked = false;
  /** Whether the user has asked for the board, which then stays though a zone is drawn. */
  #isBoardPicked = false;
  #wantedKey = null;
  /** Lists of the devices that have a zone alone, by the floor that shows them. */
  #occupants = new Map();
  /** What the view was last fitted to. */
  #fitted = [];

  constructor(onChange) {
    this.onChange = onChange;
  }

  get device() {
    return this.devices.byId.get(this.deviceId) ?? null;
  }

  devicesOn(floor) {
    const placed = this.devices.byFloor.get(floor?.key) ?? [];
    return this.#occupants.has(floor) ? placed.concat(this.#occupants.get(floor)) : placed;
  }

  list({ query = "", zone = null, group = null }) {
    Object.assign(this, { query, zone, group, deviceId: null, stay: null, isFollowing: false });
    const found = zone !== null && !this.#isBoardPicked && this.site.findZone(zone, this.floor);
    if (found) {
      const [left, bottom, right, top] = found.zone.bounds;
      this.#show(found.floor);
      this.#reveal((left + right) / 2, (bottom + top) / 2);
    } else if (zone !== null) this.#show(this.#board);
    this.onChange();
  }

  choose(deviceId) {
    Object.assign(this, { deviceId, day: null });
    this.follow(true);
  }

  follow(isFollowing) {
    Object.assign(this, { isFollowing, stay: null });
    if (isFollowing && this.device) this.#goTo(this.device);
    this.onChange();
  }

  /** From a device to its list, and from a list to the overview. */
  back() {
    this.list(this.deviceId === null ? {} : this);
  }

  pickDay(day) {
    Object.assign(this, { day, stay: null });
    this.onChange();
  }

  /** Picking it again returns to the present. */
  pickStay(stay) {
    if (stay.since === this.stay?.since) return this.follow(true);
    Object.assign(this, { stay, isFollowing: false });
    const { x, y } = stay.position ?? {};
    this.#goTo({ building: stay.building, level: stay.floor, zone: stay.zone, x, y });
    this.onChange();
  }

  pickFloor(floor) {
    if (floor !== this.floor) this.isFollowing = false;
    this.#isBoardPicked = floor === this.site.board;
    this.#show(floor);
    this.onChange();
  }

  /** From the address, perhaps before the floors have come. With no place, it shows all of one. */
  restore(key, place) {
    this.#wantedKey = key;
    this.#isFloorPicked = key !== null;
    this.#isBoardPicked = key === this.site.board.key;
    this.#fitted = [];
    if (place) this.view.moveTo(place, false);
    else this.view.isFitted = true;
  }

  fit(isAnimated) {
    const devices = this.devices.byFloor.get(this.floor?.key) ?? [];
    const bounds = this.floor?.bounds
      ?? boundsOf(devices.filter(({ x }) => x !== null).map(({ x, y }) => [x, y]));
    if (bounds) this.view.fit(bounds, isAnimated);
    return bounds !== null;
  }

  /** Brings all that is derived up to date. */
  settle() {
    this.#settleFloor();
    this.#settleList();
  }

  #settleFloor() {
    const { site, devices, view, device } = this;
    view.metresPerUnit = site.metresPerUnit;
    for (const [{ building, level }] of devices.byFloor.values()) site.floorAt(building, level);
    this.#settleOccupants();
    const ordered = site.orderedFloors();
    this.floors = [...ordered, this.#board].filter(Boolean);
    // A new version has new floors, and may lack this one.
    const key = this.#wantedKey ?? this.floor?.key;
    this.floor = this.floors.find((floor) => floor.key === key) ?? null;
    if (!this.floors.length) return;
    this.#wantedKey = null;
    const count = (floor) => this.devicesOn(floor).length;
    if (!this.floor || (!this.#isFloorPicked && view.isFitted && !count(this.floor))) {
      // The board counts every device, so it is only chosen if no floor has any.
      const busier = (one, other) => (count(other) > count(one) ? other : one);
      this.floor = (ordered.some(count) ? ordered : this.floors).reduce(busier);
      view.isFitted = true;
    }
    const followed = this.isFollowing && device ? this.#whereIs(device) : {};
    this.#show(followed.floor);
    this.keepFitted();
    if (followed.x != null) this.#reveal(followed.x, followed.y);
  }

  #settleOccupants() {
    this.#occupants = new Map();
    for (const device of [...this.devices.inZone.values()].flat()) {
      addTo(this.#occupants, this.site.board, device);
      const shape = this.site.shapeOf(device);
      if (shape) addTo(this.#occupants, shape.floor, device);
    }
  }

  get #board() {
    return this.site.needsBoard || this.devices.inZone.size ? this.site.board : null;
  }

  /** Fits again only for a cause, so that the view does not breathe with the devices. */
  keepFitted() {
    const { floor, view } = this;
    const fitted = [floor, view.width, view.height, floor?.bounds ? 0 : this.devices.all.length];
    if (!view.isFitted || fitted.every((part, at) => part === this.#fitted[at])) return;
    if (this.fit(false)) this.#fitted = fitted;
  }

  #settleList() {
    const { devices, zone } = this;
    const query = this.query.trim();
    const names = new Set([...this.site.zoneNames, ...devices.byZone.keys()]);
    const isSame = names.size === this.zoneNames.length
      && this.zoneNames.every((name) => names.has(name));
    if (!isSame) this.zoneNames = inOrder(names);
    if (query) this.matches = searchDevices(devices, query, this.zoneNames);
    else if (zone !== null) this.matches = devices.all.filter((one) => one.zone === zone);
    else this.matches = this.group && devices.all.filter(GROUPS.get(this.group).has);
    const isListShown = this.matches !== null && this.deviceId === null;
    this.matchSet = isListShown ? new Set(this.matches) : null;
    if (!isListShown) this.markedZones = new Set([(this.stay ?? this.device)?.zone]);
    else this.markedZones = new Set(query ? searchZones(this.zoneNames, query) : [zone]);
  }

  /** The floor and the point to look at. With a zone alone, that is its middle, or the board. */
  #whereIs(place) {
    const { building, level, x, y, locatedAt } = place;
    if (locatedAt === null) return {};
    if (x != null) return { floor: this.site.floorAt(building, level), x, y };
    const found = !this.#isBoardPicked && this.site.shapeOf(place);
    if (!found) return { floor: this.#board };
    const [across, bottom, top] = found.zone.label;
    return { floor: found.floor, x: across, y: (bottom + top) / 2, bounds: found.zone.bounds };
  }

  #goTo(place) {
    const { view } = this;
    const { floor, x, y, bounds } = this.#whereIs(place);
    this.#show(floor);
    if (x == null) return;
    const wholeZone = bounds ? view.scaleFor(bounds) : Infinity;
    if (view.target.scale >= Math.min(LEAST_USEFUL_SCALE, wholeZone)) this.#reveal(x, y);
    else view.moveTo({ x, y, scale: Math.min(PICKED_SCALE, wholeZone) });
  }

  /** The floors of one building lie above each other, so the view stays as it is among them. */
  #show(floor) {
    if (!floor) return;
    this.#isFloorPicked = true;
    if (floor === this.floor) return;
    const [left, bottom, right, top] = floor.bounds ?? [];
    const { x, y } = this.view.target;
    const isOver = left <= x && x <= right && bottom <= y && y <= top;
    this.floor = floor;
    if (this.view.isFitted || !(isOver || this.isFollowing)) this.fit(false);
  }

  #reveal(x, y) {
    const { view } = this;
    if (view.holds(x, y, view.isFitted ? 1 : FOLLOWED_WITHIN)) return;
    view.moveTo({ x, y, scale: view.target.scale });
  }
}
