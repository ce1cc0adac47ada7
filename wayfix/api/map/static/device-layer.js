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
    for (const mark of matched.filter(({ state }) => state === "recent")) {
      if (hasRadii) drawRadius(pen, view, mark, mark.device.radius);
      drawTrail(pen, view, mark, colour("recent"));
    }
  }
  drawDots(pen, view, matched);
}

/** The chosen device, or with no `device` the place of one of its stays. */
export function drawChosen(pen, view, mark, radius) {
  const { x, y, state, device } = mark;
  drawRadius(pen, view, mark, radius, true);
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

function drawRadius(pen, view, { x, y }, metres, isChosen = false) {
  const fill = colour(isChosen ? "chosen" : "recent");
  pen.globalAlpha = isChosen ? 0.13 : 0.05;
  disc(pen, x, y, Math.max(0, (metres ?? 0) * view.scale), fill);
  if (isChosen) {
    Object.assign(pen, { globalAlpha: 0.5, strokeStyle: fill, lineWidth: 1 });
    pen.stroke();
  }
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
