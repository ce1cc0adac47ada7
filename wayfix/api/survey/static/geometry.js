// Points, edges and outlines, in the site's coordinates.

import { boundsOf } from "../../map/static/site.js";

export const rectangle = ([x, y], [otherX, otherY]) =>
  [[x, y], [otherX, y], [otherX, otherY], [x, otherY]];

export const isWithin = ([left, bottom, right, top], [x, y]) =>
  x >= left && x <= right && y >= bottom && y <= top;

/** A function that keeps a point where it is on an image whose edges change. */
export function following(from, to) {
  const moved = (value, axis) =>
    to[axis] + ((value - from[axis]) * (to[axis + 2] - to[axis])) / (from[axis + 2] - from[axis]);
  return (point) => point.map(moved);
}

/** Where an outline crosses an upright line, from the lowest up. */
function crossings(outline, across) {
  return outline.flatMap(([x, y], at) => {
    const [lastX, lastY] = outline.at(at - 1);
    return x > across === lastX > across ? [] : y + ((across - x) * (lastY - y)) / (lastX - x);
  }).sort((one, other) => one - other);
}

const isInside = (outline, [x, y]) =>
  crossings(outline, x).filter((height) => height > y).length % 2 === 1;

export const shapeAt = (shapes, point) =>
  shapes.find(({ bounds, outline }) => isWithin(bounds, point) && isInside(outline, point));

/** A zone in the form that the map's labels take. */
export function shapeOf(zone) {
  const { name, outline } = zone;
  const bounds = boundsOf(outline);
  const middle = (bounds[0] + bounds[2]) / 2;
  const label = [middle, ...crossings(outline, middle).slice(0, 2)];
  return { zone, name, outline, bounds, label, rings: [[...outline, outline[0]]] };
}
