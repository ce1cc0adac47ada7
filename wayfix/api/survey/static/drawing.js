// Drawing a floor: its plan, what is covered, its zones and anchors, and a step's marks.

import { colour, zoneColour } from "../../map/static/colours.js";
import { drawAnchors, drawPlan, trace } from "../../map/static/floor-layer.js";
import { Labels } from "../../map/static/labels.js";

/** A scan covers the floor this far around it: about the error of a good survey. */
const COVERED_M = 3;
/** So that a covered spot can be seen from any distance. */
const LEAST_COVERED_PX = 3;
const DOT_PX = 2;
const SMALL_PIN_PX = 7;
const PIN_PX = 11;
const ZONE_OPACITY = 0.14;

const pixelOf = (view, [x, y]) => [view.screenX(x), view.screenY(y)];

/**
 * `marks` may have `covered` points (and then the rest is shaded), `legs` and `dots` of a route,
 * an `outline`, `areas` with a radius, and `pins` with a text. With `namesAnchors` the anchors get
 * their names, and `withoutAnchor` is the name of one to leave out.
 */
export function draw(pen, view, floor, picture, marks, controls) {
  pen.fillStyle = colour("ground");
  pen.fillRect(0, 0, view.width, view.height);
  if (!floor?.bounds) return;
  Object.assign(pen, { lineJoin: "round", lineCap: "round" });
  if (picture) drawPlan(pen, view, { image: picture, edges: floor.bounds });
  const isPlaced = floor.edges || !floor.image;
  if (isPlaced && marks.covered) drawCoverage(pen, view, floor, marks.covered);
  const shapes = isPlaced ? floor.shapes : [];
  for (const { name, rings } of shapes) {
    trace(pen, view, rings);
    // Over coverage, more colours would confuse.
    if (marks.covered) paint(pen, colour("silent"), 0, 1);
    else paint(pen, zoneColour(name, "solid"), ZONE_OPACITY);
  }
  const labels = new Labels(pen, view, controls);
  const anchors = isPlaced ? floor.anchors.filter(({ name }) => name !== marks.withoutAnchor) : [];
  drawAnchors(pen, view, anchors);
  if (marks.namesAnchors) labels.anchors(anchors, "ink");
  for (const shape of shapes) labels.zone(shape, marks.counts?.[shape.name]);
  drawMarks(pen, view, marks);
}

function drawCoverage(pen, view, floor, more) {
  const [left, bottom, right, top] = floor.bounds;
  const radius = Math.max(LEAST_COVERED_PX, COVERED_M * view.scale);
  const discs = new Path2D();
  const drawn = new Set();
  for (const point of [...floor.spots, ...more]) {
    const [x, y] = pixelOf(view, point);
    // From afar, thousands fall on the same few pixels.
    const square = `${Math.round(x / LEAST_COVERED_PX)} ${Math.round(y / LEAST_COVERED_PX)}`;
    const isSeen = Math.min(x, y, view.width - x, view.height - y) > -radius;
    if (!isSeen || drawn.has(square)) continue;
    drawn.add(square);
    discs.moveTo(x + radius, y);
    discs.arc(x, y, radius, 0, 2 * Math.PI);
  }
  trace(pen, view, [[[left, bottom], [left, top], [right, top], [right, bottom]]]);
  if (floor.edges) paint(pen, colour("uncovered"), 1);
  pen.fillStyle = colour("covered");
  pen.fill(discs);
}

function drawMarks(pen, view, { legs = [], dots = [], outline, areas = [], pins = [] }) {
  trace(pen, view, legs);
  paint(pen, colour("accent"), 0, 1);
  for (const point of dots) drawPin(pen, view, { point, fill: "accent" }, DOT_PX);
  if (outline) {
    trace(pen, view, [outline]);
    paint(pen, colour("chosen"), ZONE_OPACITY);
  }
  for (const { point, radiusM } of areas) {
    pen.beginPath();
    pen.arc(...pixelOf(view, point), radiusM * view.scale, 0, 2 * Math.PI);
    paint(pen, colour("suggested"), ZONE_OPACITY);
  }
  for (const pin of pins) drawPin(pen, view, pin, pin.text ? PIN_PX : SMALL_PIN_PX);
}

function paint(pen, style, opacity, lineWidth = 2) {
  Object.assign(pen, { fillStyle: style, strokeStyle: style, lineWidth, globalAlpha: opacity });
  pen.fill();
  pen.globalAlpha = 1;
  pen.stroke();
}

function drawPin(pen, view, { point, text = "", fill = "chosen" }, radius) {
  const [x, y] = pixelOf(view, point);
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: colour(fill), strokeStyle: colour("surface") });
  pen.lineWidth = Math.min(radius, 4);
  pen.stroke();
  pen.fill();
  pen.save();
  Object.assign(pen, { font: "700 13px system-ui, sans-serif", fillStyle: colour("surface") });
  Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
  pen.fillText(text, x, y + 1);
  pen.restore();
}
