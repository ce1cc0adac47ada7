// Zones as named tiles with their devices in them, for a site that has no coordinates.

import { zoneColour } from "./colours.js";
import { byId, counted, element, fill, setText } from "./dom.js";
import { ago, moment, serverNow } from "./times.js";
import { mayAnimate } from "./view.js";

/** In one tile. A button lists the rest in the panel. */
const MOST_NAMED = 12;
/** On the whole board, and the most zones for which empty ones have tiles: more would be slow. */
const MOST_NAMED_IN_ALL = 2000;
const MOST_WITH_EMPTY = 500;

let scrolledFor = null;

export function showBoard(state) {
  const isShown = state.floor === state.site.board;
  byId("board").hidden = !isShown;
  if (!isShown) {
    scrolledFor = null;
    return;
  }
  const sections = sectionsOf(state);
  const occupied = sections.flatMap(({ tiles }) => tiles).filter((one) => one.devices.length);
  const most = Math.min(MOST_NAMED, Math.ceil(MOST_NAMED_IN_ALL / occupied.length));
  const make = () => element("section", "", element("h2", "caption"), element("ul"));
  fill(byId("board-floors"), sections, make, ({ children: [heading, list] }, { title, tiles }) => {
    setText(heading, title);
    fill(list, tiles, makeTile, (tile, entry) => updateTile(tile, entry, state, most));
  });
  const blank = state.matchSet ? "No zone has a match." : "No device is in any zone.";
  setText(byId("board-blank"), sections.length ? "" : blank);
  scrollToSubject(state);
}

/** One for each floor, and one for the devices that are in no zone for want of a fix. */
function sectionsOf(state) {
  const { site, devices, matchSet, markedZones, zone, stay } = state;
  const isMatch = (device) => !matchSet || zone !== null || matchSet.has(device);
  const tileOf = (key) => ({ key, devices: (devices.inZone.get(key) ?? []).filter(isMatch) });
  // A search leaves only the tiles that answer it.
  const showsEmpty = (!matchSet || zone !== null) && state.zoneNames.length <= MOST_WITH_EMPTY;
  const isWanted = (tile) => showsEmpty || tile.devices.length || markedZones.has(tile.key);
  // An old stay may be in a zone that the site no longer has.
  const sections = site.zonesByFloor(new Set(state.zoneNames.concat(stay?.zone ?? [])))
    .map(([title, names]) => ({ key: title, title, tiles: names.map(tileOf).filter(isWanted) }));
  const isLost = (one) => one.locatedAt === null || (one.latestZone && one.zone === null);
  const lost = devices.all.filter((one) => isLost(one) && isMatch(one));
  const unlocated = lost.length ? [{ key: null, devices: lost }] : [];
  return [...sections, { key: null, title: "", tiles: unlocated }]
    .filter(({ tiles }) => tiles.length);
}

function makeTile() {
  const heading = element("button", "", element("span", "name"), element("span", "value"));
  return element("li", "tile", heading, element("ul"));
}

function updateTile(tile, { key: zone, devices }, state, mostNamed) {
  const { children: [heading, list] } = tile;
  const { device: chosen, stay } = state;
  const name = zone ?? "No fix";
  const listAll = () => state.list(zone === null ? { group: "no-fix" } : { zone });
  tile.style.setProperty("--colour", zoneColour(zone, "solid"));
  tile.style.setProperty("--wash", zone === null ? "" : zoneColour(zone, "wash"));
  tile.classList.toggle("empty", !devices.length);
  tile.classList.toggle("unlocated", zone === null);
  tile.classList.toggle("marked", zone !== null && state.markedZones.has(zone));
  setText(heading.firstChild, name);
  setText(heading.lastChild, devices.length ? devices.length.toLocaleString("en") : "");
  heading.ariaLabel = `${name}: ${counted(devices.length, "device")}`;
  heading.onclick = listAll;

  const now = serverNow();
  const named = firstWith(chosen, devices, mostNamed);
  const pills = named.map((device) => ({
    key: device.id,
    kind: device === chosen ? "chosen" : device.state(now),
    text: device.id,
    note: device.state(now) === "recent" ? "" : ago(device.locatedAt ?? device.heardAt),
    act: () => state.choose(device.id),
  }));
  const rest = devices.length - named.length;
  const more = `${rest.toLocaleString("en")} more`;
  if (rest) pills.push({ key: 0, kind: "rest", text: more, act: listAll });
  const past = stay?.zone === zone && `Here at ${moment(stay.since)}`;
  if (past) pills.unshift({ key: 1, kind: "past", text: past });
  const make = () => element("li", "", element("button", "", element("span"), element("small")));
  fill(list, pills, make, ({ firstChild: button }, { kind, text, note = "", act }) => {
    Object.assign(button, { className: `pill ${kind}`, onclick: act, disabled: !act });
    setText(button.firstChild, text);
    setText(button.lastChild, note);
  });
}

/** The first few devices. The chosen one comes first if it would be left out. */
export function firstWith(chosen, devices, count) {
  const isLeftOut = devices.indexOf(chosen) >= count;
  return isLeftOut ? [chosen, ...devices.slice(0, count - 1)] : devices.slice(0, count);
}

/** Once for each move or pick, so that the user can scroll away meanwhile. */
function scrollToSubject({ isFollowing, device, stay, zone, query }) {
  const followed = isFollowing && [device?.id, device?.zone];
  const subject = JSON.stringify([followed, stay?.since, zone, query]);
  if (subject === scrolledFor) return;
  scrolledFor = subject;
  const target = byId("board").querySelector(isFollowing ? ".chosen" : ".marked > button");
  target?.scrollIntoView({ block: "nearest", behavior: mayAnimate() ? "smooth" : "auto" });
}
