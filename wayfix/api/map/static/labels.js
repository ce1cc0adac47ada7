// Names on the map. Each takes the first free place near its subject, or is left out.

import { colour } from "./colours.js";

const FONTS = {
  device: "500 12px system-ui, sans-serif",
  anchor: "italic 11px system-ui, sans-serif",
  zone: "600 12px system-ui, sans-serif",
  chosen: "600 13px system-ui, sans-serif",
};
const LINE_PX = 16;
/** From a dot's middle to its name. */
const GAP_PX = 9;
/** Around a dot, where no other device's name may go. */
const DOT_CLEARANCE_PX = 5;
/** Between a zone's edge and its name, and between that and its count. */
const ZONE_PADDING_PX = 6;
const BADGE_GAP_PX = 5;
/** A count that stands alone is a box, so that it is not taken for a dot. */
const COUNT_CORNER_PX = 4;
/** A longer name is cut short. */
const MOST_LETTERS = 28;
/** With more anchors in view, their names would hide the plan. */
const MOST_NAMED_ANCHORS = 60;
/** Measured widths that are remembered: several screens' worth. */
const MOST_WIDTHS = 5000;

const widths = new Map();
const lastSides = new WeakMap();

export function shortened(name) {
  const letters = [...name];
  return letters.length > MOST_LETTERS ? `${letters.slice(0, MOST_LETTERS - 1).join("")}…` : name;
}

/** One frame's labels. Those that are added first get the best places. */
export class Labels {
  #taken;
  #dots = [];

  /** `covered` has a box for each control that lies over the map. */
  constructor(pen, view, covered) {
    Object.assign(this, { pen, view });
    this.#taken = [...covered];
    pen.textBaseline = "middle";
    pen.lineJoin = "round";
  }

  keepClearOf({ x, y }, clearance = DOT_CLEARANCE_PX) {
    this.#dots.push([x - clearance, y - clearance, 2 * clearance, 2 * clearance]);
  }

  /** A filled tag, for the chosen device and the one under the pointer. */
  tag(mark, name, note, fill) {
    const text = [shortened(name), note].filter(Boolean).join(" · ");
    const [width, height] = [this.width(text, "chosen") + 16, LINE_PX + 8];
    const left = Math.max(2, Math.min(this.view.width - width - 2, mark.x - width / 2));
    const gap = GAP_PX + 5;
    const box = this.#place([
      [left, mark.y - gap - height, width, height],
      [left, mark.y + gap, width, height],
      ...beside(mark, width, height, gap),
    ], false);
    if (!box) return;
    const { pen } = this;
    this.#fill(box, colour(fill));
    Object.assign(pen, { font: FONTS.chosen, fillStyle: colour("surface") });
    pen.fillText(text, box[0] + 8, box[1] + height / 2 + 0.5);
  }

  /**
   * At the top of the zone or at its bottom, where it covers no dot if that can be helped.
   * Returns whether there was room for the count too.
   */
  zone(zone, count) {
    const { view } = this;
    const { bounds, label: [x, bottom, top] } = zone;
    const name = shortened(zone.name);
    const number = count?.toLocaleString("en");
    const room = view.screenX(bounds[2]) - view.screenX(bounds[0]) - ZONE_PADDING_PX;
    const nameWidth = this.width(name, "zone");
    const badgeWidth = count ? this.#badgeWidth(number) : 0;
    // In a narrow zone, the count gives way first.
    const hasBadge = count && nameWidth + BADGE_GAP_PX + badgeWidth <= room;
    const width = nameWidth + (hasBadge ? BADGE_GAP_PX + badgeWidth : 0);
    const isInView = view.screenX(bounds[2]) > 0 && view.screenX(bounds[0]) < view.width;
    if (width > room || !isInView) return false;
    // A zone that is partly out of view has its name in the part that shows.
    const high = Math.max(0, view.screenY(top));
    const low = Math.min(view.height, view.screenY(bottom)) - LINE_PX;
    const edge = width / 2 + ZONE_PADDING_PX;
    const across = Math.max(edge, Math.min(view.width - edge, view.screenX(x)));
    const middle = (high + low) / 2;
    const inset = Math.min(ZONE_PADDING_PX, middle - high);
    const isShifted = across !== view.screenX(x);
    const isInside = (y) => [-1, 1].every((side) =>
      spanAt(view, zone.rings, across + (side * width) / 2, y + LINE_PX / 2));
    if (low + LINE_PX < high || (isShifted && !isInside(middle))) return false;
    const boxes = [high + inset, low - inset, middle]
      .map((y) => [across - width / 2, y, width, LINE_PX]);
    const box = this.#placeAsBefore(zone, boxes) ?? this.#place(boxes, false);
    if (!box) return false;
    this.#write(name, "zone", "muted", box);
    if (hasBadge) this.#badge(number, [box[0] + width - badgeWidth, box[1], badgeWidth, LINE_PX]);
    return Boolean(hasBadge);
  }

  /** A zone's count by itself, where its name and its devices have no room. Returns its box. */
  count(mark, count) {
    const number = count.toLocaleString("en");
    const width = this.#badgeWidth(number) + 2 * ZONE_PADDING_PX;
    const middle = [mark.x - width / 2, mark.y - LINE_PX / 2, width, LINE_PX];
    const box = this.#place([middle, ...beside(mark, width, LINE_PX, LINE_PX / 2).slice(2)], false);
    if (box) this.#badge(number, box, COUNT_CORNER_PX);
    return box;
  }

  /** Text in the middle of a box, which no later label may cover. */
  inside(box, text, fillStyle, font = "device") {
    const left = box[0] + (box[2] - this.width(text, font)) / 2;
    Object.assign(this.pen, { font: FONTS[font], fillStyle });
    this.pen.fillText(text, left, box[1] + box[3] / 2 + 0.5);
    this.#taken.push(box);
  }

  device(mark, note) {
    const text = [shortened(mark.device.id), note].filter(Boolean).join(" · ");
    const boxes = beside(mark, this.width(text, "device"), LINE_PX, GAP_PX);
    const box = this.#placeAsBefore(mark.device, boxes);
    if (box) this.#write(text, "device", note ? "muted" : "ink", box);
  }

  anchors(anchors, fill) {
    const { view } = this;
    const marks = anchors
      .map((anchor) => ({ anchor, x: view.screenX(anchor.x), y: view.screenY(anchor.y) }))
      .filter(({ x, y }) => Math.min(x, y, view.width - x, view.height - y) >= 0);
    if (marks.length > MOST_NAMED_ANCHORS) return;
    for (const mark of marks) this.keepClearOf(mark);
    for (const mark of marks) {
      const text = shortened(mark.anchor.name);
      const boxes = beside(mark, this.width(text, "anchor"), LINE_PX, GAP_PX);
      const box = this.#placeAsBefore(mark.anchor, boxes);
      if (box) this.#write(text, "anchor", fill, box);
    }
  }

  #badgeWidth(number) {
    return Math.max(LINE_PX, this.width(number, "zone") + 9);
  }

  #badge(number, box, corner) {
    this.#fill(box, colour("muted"), corner);
    this.inside(box, number, colour("floor"), "zone");
  }

  #write(text, font, fill, [x, y]) {
    const { pen } = this;
    Object.assign(pen, { font: FONTS[font], fillStyle: colour(fill) });
    Object.assign(pen, { strokeStyle: colour("floor"), lineWidth: 3 });
    pen.strokeText(text, x, y + LINE_PX / 2 + 0.5);
    pen.fillText(text, x, y + LINE_PX / 2 + 0.5);
  }

  #fill(box, fillStyle, corner = LINE_PX / 2) {
    Object.assign(this.pen, { fillStyle }).beginPath();
    this.pen.roundRect(...box, corner);
    this.pen.fill();
  }

  /** A label keeps its side while that is free, so that names do not jump about. */
  #placeAsBefore(subject, boxes) {
    const box = this.#place([boxes[lastSides.get(subject) ?? 0], ...boxes]);
    if (box) lastSides.set(subject, boxes.indexOf(box));
    return box;
  }

  #place(boxes, avoidsDots = true) {
    const { width, height } = this.view;
    const free = boxes.find((box) =>
      box[0] >= 0 && box[1] >= 0 && box[0] + box[2] <= width && box[1] + box[3] <= height
      && !overlapsAny(box, this.#taken)
      && !(avoidsDots && overlapsAny(box, this.#dots)));
    if (free) this.#taken.push(free);
    return free;
  }

  width(text, font) {
    const key = `${font} ${text}`;
    if (!widths.has(key)) {
      if (widths.size > MOST_WIDTHS) widths.clear();
      this.pen.font = FONTS[font];
      widths.set(key, this.pen.measureText(text).width);
    }
    return widths.get(key);
  }
}

/** Boxes to the right of a point, to its left, above it and below it. */
function beside({ x, y }, width, height, gap) {
  return [
    [x + gap, y - height / 2, width, height],
    [x - gap - width, y - height / 2, width, height],
    [x - width / 2, y - gap - height, width, height],
    [x - width / 2, y + gap, width, height],
  ];
}

function overlapsAny([x, y, width, height], others) {
  return others.some((other) =>
    x < other[0] + other[2] + 2 && other[0] < x + width + 2
    && y < other[1] + other[3] && other[1] < y + height);
}

/**
 * The shape's edges to the left and the right of a pixel, or null if that is outside it by the
 * even-odd rule. Each ring ends on its first point.
 */
export function spanAt(view, rings, x, y) {
  const [left, right] = [[], []];
  for (const ring of rings) {
    const points = ring.map((point) => [view.screenX(point[0]), view.screenY(point[1])]);
    points.slice(1).forEach(([toX, toY], at) => {
      const [fromX, fromY] = points[at];
      const crossingX = fromX + ((y - fromY) / (toY - fromY)) * (toX - fromX);
      if (fromY > y !== toY > y) (x < crossingX ? right : left).push(crossingX);
    });
  }
  return right.length % 2 ? [Math.max(...left), Math.min(...right)] : null;
}
