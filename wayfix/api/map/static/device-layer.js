// Drawing the devices: dots, and radii and trails where there is room.

import { colour } from "./colours.js";

/** With more devices in view, their radii would hide the floor. */
const MOST_WITH_RADII = 40;
/** With more in view, their trails would be a blur, and dots are drawn small. */
export const MOST_WITH_TRAILS = 300;
/** The side of a dot in a crowd. */
const SMALL_DOT_PX = 4;
const DOT_RADIUS_PX = 5;
const CHOSEN_RADIUS_PX = 8;
/** Devices that a search does not match are this faint. */
const UNMATCHED_OPACITY = 0.22;
/** Of a circle's inside. Its edge is four times as strong. */
const RADIUS_OPACITY = 0.04;
const CHOSEN_RADIUS_OPACITY = 0.12;
/** From the bottom up. */
const STATES = ["silent", "old", "recent"];

/** Each device in view, with its place on the screen. */
export function marksOf(view, devices, glideNow, serverNow) {
  const marks = [];
  for (const device of devices) {
    if (device.x === null) continue;
    const left = device.glideLeft(glideNow);
    const x = view.screenX(device.x + device.backX * left);
    const y = view.screenY(device.y + device.backY * left);
    const isInView = x > -DOT_RADIUS_PX && x < view.width + DOT_RADIUS_PX
      && y > -DOT_RADIUS_PX && y < view.height + DOT_RADIUS_PX;
    if (isInView) marks.push({ device, x, y, state: device.state(serverNow) });
  }
  return marks;
}

export function drawDevices(pen, view, matched, unmatched, mayHaveRadii) {
  const hasRadii = mayHaveRadii && matched.length <= MOST_WITH_RADII;
  pen.globalAlpha = UNMATCHED_OPACITY;
  drawDots(pen, view, unmatched);
  pen.globalAlpha = 1;
  if (matched.length <= MOST_WITH_TRAILS) {
    const recent = matched.filter(({ state }) => state === "recent");
    const circles = recent.map(({ x, y, device }) => [x, y, device.radius]);
    if (hasRadii) drawRadii(pen, view, circles, colour("recent"), RADIUS_OPACITY);
    for (const mark of recent) drawTrail(pen, view, mark, colour("recent"));
  }
  drawDots(pen, view, matched);
}

/** The chosen device, or with no `device` the place of one of its stays. */
export function drawChosen(pen, view, mark, radius) {
  const { x, y, state, device } = mark;
  drawRadii(pen, view, [[x, y, radius]], colour("chosen"), CHOSEN_RADIUS_OPACITY);
  if (device) drawTrail(pen, view, mark, colour("chosen"));
  disc(pen, x, y, CHOSEN_RADIUS_PX + 2, colour("floor"));
  disc(pen, x, y, CHOSEN_RADIUS_PX, colour("chosen"));
  if (state !== "recent") disc(pen, x, y, CHOSEN_RADIUS_PX - 3, colour("floor"));
}

function drawDots(pen, view, marks) {
  if (marks.length > MOST_WITH_TRAILS) return drawCrowd(pen, view, marks);
  for (const wanted of STATES) {
    for (const { x, y } of marks.filter(({ state }) => state === wanted)) {
      disc(pen, x, y, DOT_RADIUS_PX + 1.5, colour("floor"));
      disc(pen, x, y, DOT_RADIUS_PX, colour(wanted));
      if (wanted === "silent") disc(pen, x, y, DOT_RADIUS_PX - 2, colour("floor"));
    }
  }
}

/** Squares on whole pixels are several times quicker to draw than circles. */
function drawCrowd(pen, view, marks) {
  const isDense = marks.length * SMALL_DOT_PX ** 2 > (view.width * view.height) / 4;
  const side = isDense ? SMALL_DOT_PX / 2 : SMALL_DOT_PX;
  for (const wanted of STATES) {
    pen.fillStyle = colour(wanted);
    for (const { x, y, state } of marks) {
      if (state !== wanted) continue;
      pen.fillRect(Math.round(x - side / 2), Math.round(y - side / 2), side, side);
    }
  }
}

/** As one shape, so that where circles overlap the floor is no darker. */
function drawRadii(pen, view, circles, style, opacity) {
  pen.beginPath();
  for (const [x, y, metres] of circles) {
    const radius = Math.max(0, (metres ?? 0) * view.scale);
    pen.moveTo(x + radius, y);
    pen.arc(x, y, radius, 0, 2 * Math.PI);
  }
  Object.assign(pen, { fillStyle: style, strokeStyle: style, lineWidth: 1, globalAlpha: opacity });
  pen.fill();
  pen.globalAlpha = 4 * opacity;
  pen.stroke();
  pen.globalAlpha = 1;
}

function drawTrail(pen, view, { device, x, y }, strokeStyle) {
  if (!device.trail.length) return;
  Object.assign(pen, { globalAlpha: 0.35, strokeStyle, lineWidth: 2 });
  pen.lineJoin = pen.lineCap = "round";
  pen.beginPath();
  for (const point of device.trail) pen.lineTo(view.screenX(point[0]), view.screenY(point[1]));
  pen.lineTo(x, y);
  pen.stroke();
  pen.globalAlpha = 1;
}

function disc(pen, x, y, radius, fill) {
  pen.fillStyle = fill;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}
