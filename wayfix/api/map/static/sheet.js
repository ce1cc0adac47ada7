// On a phone the panel is a sheet under the map, with three heights.

import { byId } from "./dom.js";

/** The sheet's middle height as a share of the window's, as in the style sheet. */
const HALF_SHARE = 0.42;
/** A drag that ends within this of the middle height returns to it. */
const SNAP_PX = 70;
/** A pointer that has moved less than this was tapping. */
const TAP_SLOP_PX = 6;

const sheet = byId("sheet");

export function resizeSheet(size) {
  document.body.dataset.sheet = size;
}

export function listenToSheet() {
  const handle = byId("handle");
  let start = null;
  let wasDragged = false;
  handle.onpointerdown = ({ pointerId, clientY }) => {
    handle.setPointerCapture(pointerId);
    start = { clientY, height: sheet.offsetHeight };
    wasDragged = false;
  };
  handle.onpointermove = ({ clientY }) => {
    if (!start) return;
    wasDragged ||= Math.abs(clientY - start.clientY) > TAP_SLOP_PX;
    const height = Math.max(handle.offsetHeight, start.height + start.clientY - clientY);
    if (wasDragged) document.body.style.setProperty("--sheet", `${height}px`);
  };
  handle.onpointerup = handle.onpointercancel = () => {
    const over = sheet.offsetHeight - HALF_SHARE * innerHeight;
    if (wasDragged) resizeSheet(Math.abs(over) < SNAP_PX ? "half" : over > 0 ? "high" : "low");
    document.body.style.removeProperty("--sheet");
    start = null;
  };
  // A key's click has a detail of 0.
  handle.onclick = ({ detail }) => {
    const next = document.body.dataset.sheet === "half" ? "high" : "half";
    if (!wasDragged || !detail) resizeSheet(next);
  };
}
