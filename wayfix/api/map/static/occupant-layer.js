// Devices that have a zone alone. They are names in rows inside its outline, and never dots.

import { firstWith } from "./board.js";
import { colour } from "./colours.js";
import { trace } from "./floor-layer.js";
import { shortened, spanAt } from "./labels.js";
import { ago, serverNow } from "./times.js";

/** A pill's height, and the least of a row that it takes. */
const PILL_PX = 22;
const LEAST_PILL_PX = 30;
/** Around a pill's text, between pills, and between those and the zone's edge. */
const PADDING_PX = 7;
const GAP_PX = 4;
/** At the top of a zone, for its name. */
const NAME_PX = 24;
/** In one zone. The last pill counts the rest. */
const MOST_PILLS = 40;
/** The colours of each kind's inside, edge and text, as in board.css. */
const LOOKS = {
  recent: ["recent", "recent", "on-accent"],
  old: ["floor", "old", "ink"],
  silent: ["floor", "silent", "muted"],
  chosen: ["chosen", "chosen", "surface"],
  past: ["ink", "ink", "surface"],
  rest: ["floor", "floor", "accent"],
};

/** The pixel in a zone's middle. */
export function middleOf(view, { label: [x, bottom, top] }) {
  return { x: view.screenX(x), y: view.screenY((bottom + top) / 2) };
}

export function drawChosenZone(pen, view, zone) {
  trace(pen, view, zone.rings);
  Object.assign(pen, { strokeStyle: colour("chosen"), lineWidth: 2.5, lineJoin: "round" });
  pen.stroke();
}

/**
 * As many as there is room for, after the words for a `past` stay, if any. Returns each pill's box,
 * with its device or else its zone.
 */
export function drawOccupants(labels, zone, devices, chosen, past) {
  const now = serverNow();
  const sized = (pill) => ({ ...pill, width: labels.width(pill.text, "device") + 2 * PADDING_PX });
  function pillOf(device, mayHaveAge) {
    const state = device.state(now);
    const age = mayHaveAge && state !== "recent" ? ` · ${ago(device.locatedAt)}` : "";
    const kind = device === chosen ? "chosen" : state;
    return sized({ device, kind, text: shortened(device.id) + age });
  }

  const rows = rowsIn(labels.view, zone);
  const room = rows.reduce((sum, { left, right }) => sum + (right - left) / LEAST_PILL_PX, 0);
  const first = past ? [sized({ kind: "past", text: past })] : [];
  const least = Math.min(1, devices.length);
  const most = Math.min(MOST_PILLS, devices.length, Math.floor(room));
  for (let count = most; count >= least; count--) {
    const rest = devices.length - count;
    const last = rest ? [sized({ zone: zone.name, kind: "rest", text: `${rest} more` })] : [];
    for (const mayHaveAge of [true, false]) {
      const named = firstWith(chosen, devices, count).map((one) => pillOf(one, mayHaveAge));
      const placed = layOut([...first, ...named, ...last], rows);
      if (!placed) continue;
      for (const pill of placed) drawPill(labels, pill);
      return placed;
    }
  }
  return [];
}

/** The rows that fit in the part of a zone that is in view: each one's top, left and right. */
function rowsIn(view, { rings, label: [x, bottom, top] }) {
  const high = Math.max(0, view.screenY(top)) + NAME_PX;
  const low = Math.min(view.height, view.screenY(bottom)) - GAP_PX;
  const count = Math.min(MOST_PILLS, Math.floor((low - high + GAP_PX) / (PILL_PX + GAP_PX)));
  const first = (high + low + GAP_PX - count * (PILL_PX + GAP_PX)) / 2;
  return Array.from({ length: Math.max(0, count) }, (_, number) => {
    const y = first + number * (PILL_PX + GAP_PX);
    const spans = [y, y + PILL_PX].map((at) => spanAt(view, rings, view.screenX(x), at) ?? [0, 0]);
    const left = Math.max(0, ...spans.map((span) => span[0])) + GAP_PX;
    return { y, left, right: Math.min(view.width, ...spans.map((span) => span[1])) - GAP_PX };
  }).filter(({ left, right }) => left < right);
}

/** In the fewest rows around the middle one, or null if they do not fit. */
function layOut(pills, rows) {
  for (let count = 1; count <= rows.length; count++) {
    const first = Math.floor((rows.length - count) / 2);
    const placed = [];
    for (const { y, left, right } of rows.slice(first, first + count)) {
      const line = [];
      let width = -GAP_PX;
      for (const pill of pills.slice(placed.length)) {
        if (width + GAP_PX + pill.width > right - left) break;
        line.push([pill, width + GAP_PX]);
        width += GAP_PX + pill.width;
      }
      const x = (left + right - width) / 2;
      placed.push(...line.map(([one, at]) => ({ ...one, box: [x + at, y, one.width, PILL_PX] })));
    }
    if (placed.length === pills.length) return placed;
  }
  return null;
}

function drawPill(labels, { text, kind, box }) {
  const [inside, edge, ink] = LOOKS[kind].map(colour);
  const { pen } = labels;
  Object.assign(pen, { fillStyle: inside, strokeStyle: edge, lineWidth: 1 }).beginPath();
  pen.roundRect(...box, PADDING_PX - 1);
  pen.fill();
  pen.setLineDash(kind === "silent" ? [3, 2] : []);
  pen.stroke();
  pen.setLineDash([]);
  labels.inside(box, text, ink);
}
