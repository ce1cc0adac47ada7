// Keeping what is shown in the address, so that a reload or a shared link shows the same.
// It is in the fragment, which reaches no server's log.

import { floorKey } from "./names.js";
import { GROUPS } from "./search.js";
import { isoDate, parseDate } from "./times.js";

/** Between writes: Safari allows 100 in 30 s. */
const WRITE_EVERY_MS = 400;

/** The address as it was last read or written. */
let known = null;
let timer = null;

export function readAddress(state) {
  known = location.href;
  const given = new URLSearchParams(location.hash.slice(1));
  const [x, y, scale] = (given.get("view") ?? "").split(",").map(Number);
  const place = Number.isFinite(x + y + scale) ? { x, y, scale } : null;
  state.restore(floorKey(given.get("building"), given.get("floor")), place);
  state.query = given.get("q") ?? "";
  state.zone = given.get("zone");
  state.group = GROUPS.has(given.get("list")) ? given.get("list") : null;
  state.deviceId = given.get("device");
  state.isFollowing = given.has("device") && given.get("follow") !== "no";
  state.day = parseDate(given.get("day"));
  state.stay = null;
}

function fragmentOf(state) {
  const { view, floor, deviceId, day } = state;
  const { x, y, scale } = view.target;
  // To a centimetre, whether the survey is in metres or in degrees.
  const decimals = Math.max(0, 2 + Math.ceil(Math.log10(Math.max(...view.metresPerUnit))));
  const place = [x.toFixed(decimals), y.toFixed(decimals), scale.toPrecision(4)].map(Number);
  const parts = Object.entries({
    building: floor?.building || null,
    floor: floor?.level,
    view: view.isFitted ? null : place.join(),
    q: state.query || null,
    zone: state.zone,
    list: state.group,
    device: deviceId,
    follow: deviceId !== null && !state.isFollowing ? "no" : null,
    day: deviceId !== null && day !== null ? isoDate(day) : null,
  });
  const fragment = new URLSearchParams(parts.filter(([, value]) => value != null));
  return `${fragment}`.replaceAll("%2C", ",");
}

/** At once, unless it has just been written. */
export function writeAddress(state) {
  const address = Object.assign(new URL(location), { hash: fragmentOf(state) });
  // One that the user has just entered is about to be read.
  if (timer !== null || location.href !== known || address.href === known) return;
  history.replaceState(null, "", address);
  known = location.href;
  timer = setTimeout(() => {
    timer = null;
    writeAddress(state);
  }, WRITE_EVERY_MS);
}
