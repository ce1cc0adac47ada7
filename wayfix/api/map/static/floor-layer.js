// Drawing what lies under the devices: the surveyed area, plans, zones, spots and anchors.

import { colour, isDark, zoneColour } from "./colours.js";

/** In pixels per metre. Further out, surveyed spots would run together. */
const LEAST_SCALE_FOR_SPOTS = 3;
/** Of a zone's colour over a plan: enough to tell it from the plan's own, which shows through. */
const OPACITY_OVER_PLAN = 0.16;
/** A plan is this much fainter than its file, so that names and dots stand out from its own. */
const PLAN_FADING = 0.2;
/** From an anchor's middle to its corners. It is a diamond, so as not to look like a device. */
const ANCHOR_PX = 6;
/** Further out, in pixels per metre, anchors would crowd out the devices at that size. */
const FULL_ANCHOR_SCALE = 4;

export function drawFloor(pen, view, floor, markedZones) {
  pen.fillStyle = colour("ground");
  pen.fillRect(0, 0, view.width, view.height);
  if (!floor) return;
  const plans = floor.plans.filter((plan) => plan.image);
  pen.lineJoin = "round";
  pen.lineWidth = 1;
  pen.fillStyle = colour("floor");
  pen.strokeStyle = colour("spot");
  trace(pen, view, floor.area);
  pen.fill("evenodd");
  pen.stroke();
  for (const plan of plans) drawPlan(pen, view, plan);
  for (const zone of floor.zones) {
    const isMarked = markedZones.has(zone.name);
    trace(pen, view, zone.rings);
    const solid = plans.length ? zoneColour(zone.name, "solid") : null;
    pen.globalAlpha = solid ? OPACITY_OVER_PLAN * (1 + isMarked) : 1;
    pen.fillStyle = solid ?? zoneColour(zone.name, isMarked ? "marked" : "wash");
    pen.fill("evenodd");
    pen.globalAlpha = 1;
    pen.strokeStyle = solid ?? colour("wall");
    pen.lineWidth = zone.is_outlined ? 1.5 : 1;
    pen.setLineDash(zone.is_outlined ? [] : [4, 4]);
    pen.stroke();
  }
  pen.setLineDash([]);
  if (view.scale >= LEAST_SCALE_FOR_SPOTS) drawSpots(pen, view, floor.places);
  drawAnchors(pen, view, floor.anchors);
}

export function drawAnchors(pen, view, anchors) {
  const size = ANCHOR_PX * Math.max(0.4, Math.min(1, view.scale / FULL_ANCHOR_SCALE));
  pen.beginPath();
  for (const anchor of anchors) {
    const [x, y] = [view.screenX(anchor.x), view.screenY(anchor.y)];
    pen.moveTo(x - size, y);
    for (const corner of [[x, y - size], [x + size, y], [x, y + size]]) pen.lineTo(...corner);
    pen.closePath();
  }
  Object.assign(pen, { fillStyle: colour("muted"), strokeStyle: colour("floor"), lineWidth: 3 });
  pen.stroke();
  pen.fill();
}

export function drawPlan(pen, view, { image, edges: [left, bottom, right, top] }) {
  const [x, y] = [view.screenX(left), view.screenY(top)];
  const box = [x, y, view.screenX(right) - x, view.screenY(bottom) - y];
  pen.save();
  pen.beginPath();
  pen.rect(...box.map(Math.round)); // On whole pixels, or blending would leave a line around it.
  pen.clip();
  // Plans are drawn for paper, so what is transparent is white.
  pen.fillStyle = "white";
  pen.fill();
  pen.drawImage(image, ...box);
  if (isDark()) {
    // This inverts its lightness and keeps its hues. Safari's canvas has no filters.
    pen.globalCompositeOperation = "difference";
    pen.fill();
    pen.globalCompositeOperation = "hue";
    pen.drawImage(image, ...box);
    pen.globalCompositeOperation = "screen";
    pen.fillStyle = colour("floor");
    pen.fill();
  }
  pen.globalCompositeOperation = "source-over";
  Object.assign(pen, { fillStyle: colour("floor"), globalAlpha: PLAN_FADING });
  pen.fill();
  pen.restore();
}

function drawSpots(pen, view, places) {
  pen.fillStyle = colour("spot");
  for (const [x, y] of places) {
    pen.fillRect(Math.round(view.screenX(x)) - 1, Math.round(view.screenY(y)) - 1, 2, 2);
  }
}

export function trace(pen, view, rings) {
  pen.beginPath();
  for (const ring of rings) {
    ring.forEach(([x, y], at) => pen[at ? "lineTo" : "moveTo"](view.screenX(x), view.screenY(y)));
    pen.closePath();
  }
}
