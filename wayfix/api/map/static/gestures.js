// Turning a mouse and fingers into pans, zooms and taps.

/** A pointer that has moved less than this was tapping, not dragging. */
const TAP_SLOP_PX = 8;
/** Two taps within this time and distance are a double tap. */
const DOUBLE_TAP_MS = 300;
const DOUBLE_TAP_PX = 30;
/** The wheel's travel that zooms by a factor of e. A touchpad's pinch sends far less. */
const WHEEL_PX = 400;
const TOUCHPAD_PINCH_PX = 100;
/** Of a wheel that counts in lines. */
const LINE_PX = 32;

const distance = ([x, y], [otherX, otherY]) => Math.hypot(x - otherX, y - otherY);

export function listenForGestures(canvas, { pan, zoom, tap, doubleTap, hover }) {
  const pointers = new Map();
  let isDragging = false;
  let lastTap = null;

  function pointOf({ clientX, clientY }) {
    const { left, top } = canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pointOf(event));
    isDragging = pointers.size > 1;
  };

  canvas.onpointermove = (event) => {
    const from = pointers.get(event.pointerId);
    const to = pointOf(event);
    if (!from) return hover(to);
    isDragging ||= distance(from, to) > TAP_SLOP_PX;
    if (!isDragging) return;
    pointers.set(event.pointerId, to);
    const [, other] = [...pointers].find(([id]) => id !== event.pointerId) ?? [];
    if (!other) return pan(to[0] - from[0], to[1] - from[1]);
    // Zooming about the finger that rests keeps the floor under both.
    zoom(Math.max(1, distance(to, other)) / Math.max(1, distance(from, other)), other);
  };

  canvas.onpointerup = (event) => {
    if (!pointers.delete(event.pointerId) || isDragging) return;
    const point = pointOf(event);
    const isSecond = lastTap
      && event.timeStamp - lastTap.time < DOUBLE_TAP_MS
      && distance(point, lastTap.point) < DOUBLE_TAP_PX;
    lastTap = isSecond ? null : { time: event.timeStamp, point };
    if (isSecond) doubleTap(point);
    else tap(point, event.pointerType === "touch");
  };

  canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.onpointerleave = () => hover(null);

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const travel = event.deltaY * (event.deltaMode ? LINE_PX : 1);
    zoom(Math.exp(-travel / (event.ctrlKey ? TOUCHPAD_PINCH_PX : WHEEL_PX)), pointOf(event));
  }, { passive: false });
}
