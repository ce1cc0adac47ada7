// Where the chosen device is, and how old that knowledge is.

import { byId, setText } from "./dom.js";
import { floorName } from "./names.js";
import { ago, moment, serverNow } from "./times.js";

function wordsFor(device) {
  const { zone, latestZone, radius, since, locatedAt, heardAt, isSilent } = device;
  const silence = isSilent && `Silent since ${moment(heardAt)}.`;
  if (locatedAt === null) {
    const facts = "It has been heard, but none of its scans could be located.";
    return { place: "No fix", age: ago(heardAt), facts, caution: silence };
  }
  const floor = floorName(device.building, device.level);
  const facts = [
    [(zone ?? latestZone) && floor, radius !== null && `within ${radius.toFixed(1)} m`],
    [sureness(device)],
    [since !== null && !isSilent && `Here since ${moment(since)}`],
  ];
  const noFix = device.hasNoFix && `Its latest scan, ${ago(heardAt)}, got no fix.`;
  return {
    place: zone ?? latestZone ?? floor,
    age: ago(locatedAt),
    facts: joined(facts.map((line) => joined(line, " · ")), "\n"),
    caution: joined([silence, noFix], " "),
  };
}

/** Of a position with a zone alone, which has no radius. A stay follows it after a moment. */
function sureness({ zone, latestZone, confidence }) {
  if (confidence === null) return "";
  const sure = `${Math.min(99, Math.round(100 * confidence))}% sure`;
  if (zone === null) return `Last located in this zone: ${sure}`;
  if (zone === latestZone) return `Somewhere in this zone: ${sure}`;
  return `Perhaps moving to ${latestZone}: ${sure}`;
}

const joined = (parts, separator) => parts.filter(Boolean).join(separator);

export function showDetails(state, isLoaded) {
  const { device } = state;
  const unknown = { place: "Not known", facts: "It has not been heard, or has been forgotten." };
  const words = device ? wordsFor(device) : isLoaded ? unknown : {};
  setText(byId("device-name"), state.deviceId);
  for (const id of ["place", "age", "facts", "caution"]) setText(byId(id), words[id] || "");
  byId("age").className = device?.state(serverNow()) ?? "";
  byId("follow").ariaPressed = state.isFollowing;
  byId("timeline").hidden = !device;
}
