// Which part of a floor is in view. Points are in the survey's coordinates, and y grows upward.

/** In pixels per metre: from a whole town down to a desk. */
const LEAST_SCALE = 0.01;
const MOST_SCALE = 400;
/** Around a fitted floor, so that the controls cover none of it. */
const MARGIN_PX = { side: 20, top: 66, bottom: 62 };
/** A lone device is shown with at least this much around it. */
const LEAST_SPAN_M = 10;
/** For a move to a device or a floor: long enough to see the direction. */
const MOVE_MS = 350;

const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");
export const mayAnimate = () => !reducedMotion.matches;
const allowed = (scale) => Math.min(MOST_SCALE, Math.max(LEAST_SCALE, scale));

export class View {
  width = 1;
  height = 1;
  metresPerUnit = [1, 1];
  x = 0;
  y = 0;
  /** In pixels per metre. */
  scale = 10;
  /** Whether it shows the whole floor, and so should again after a resize. */
  isFitted = true;
  #move = null;

  /** Where it is, or will be once it has stopped moving. */
  get target() {
    return this.#move?.to ?? { x: this.x, y: this.y, scale: this.scale };
  }

  screenX(x, { x: middle, scale } = this) {
    return this.width / 2 + (x - middle) * this.metresPerUnit[0] * scale;
  }

  screenY(y, { y: middle, scale } = this) {
    return this.height / 2 - (y - middle) * this.metresPerUnit[1] * scale;
  }

  moveTo({ x, y, scale }, isAnimated = true) {
    const from = { x: this.x, y: this.y, scale: this.scale };
    const to = { x, y, scale: allowed(scale) };
    this.#move = isAnimated && mayAnimate() ? { from, to, started: performance.now() } : null;
    if (!this.#move) Object.assign(this, to);
    this.isFitted = false;
  }

  /** Returns whether it is still on its way. */
  advance(now) {
    if (!this.#move) return false;
    const { from, to, started } = this.#move;
    const done = 1 - (1 - Math.min(1, Math.max(0, (now - started) / MOVE_MS))) ** 3;
    for (const part in to) this[part] = from[part] + (to[part] - from[part]) * done;
    if (done === 1) this.#move = null;
    return done < 1;
  }

  /** At which all that is within the bounds just shows. */
  scaleFor([left, bottom, right, top]) {
    const [across, up] = this.metresPerUnit;
    const width = Math.max(this.width / 2, this.width - 2 * MARGIN_PX.side);
    const height = Math.max(this.height / 2, this.height - MARGIN_PX.top - MARGIN_PX.bottom);
    return allowed(Math.min(
      width / Math.max(LEAST_SPAN_M, (right - left) * across),
      height / Math.max(LEAST_SPAN_M, (top - bottom) * up),
    ));
  }

  fit(bounds, isAnimated) {
    const [left, bottom, right, top] = bounds;
    const scale = this.scaleFor(bounds);
    const lowered = (MARGIN_PX.top - MARGIN_PX.bottom) / 2 / scale / this.metresPerUnit[1];
    this.moveTo({ x: (left + right) / 2, y: (bottom + top) / 2 + lowered, scale }, isAnimated);
    this.isFitted = true;
  }

  /** Whether a point will be within this share of the view, around its middle. */
  holds(x, y, share) {
    const { target, width, height } = this;
    return Math.abs(this.screenX(x, target) - width / 2) <= (share * width) / 2
      && Math.abs(this.screenY(y, target) - height / 2) <= (share * height) / 2;
  }

  pan(right, down, isAnimated = false) {
    const { x, y, scale } = isAnimated ? this.target : this;
    const [across, up] = this.metresPerUnit;
    this.moveTo({ x: x - right / scale / across, y: y + down / scale / up, scale }, isAnimated);
  }

  /** What is at the given pixel stays there. */
  zoom(factor, [left, top], isAnimated = false) {
    const from = isAnimated ? this.target : this;
    const scale = allowed(from.scale * factor);
    const shift = 1 / from.scale - 1 / scale;
    const x = from.x + ((left - this.width / 2) * shift) / this.metresPerUnit[0];
    const y = from.y - ((top - this.height / 2) * shift) / this.metresPerUnit[1];
    this.moveTo({ x, y, scale }, isAnimated);
  }
}
