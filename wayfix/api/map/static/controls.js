// What the pointer, the keys and the buttons do.

import { byId } from "./dom.js";
import { stepFloor } from "./floor-picker.js";
import { listenForGestures } from "./gestures.js";

/** How near to a dot a click, and a finger, must come. */
const MOUSE_REACH_PX = 12;
const FINGER_REACH_PX = 24;
/** For one press of a key or a button. */
const PAN_STEP_PX = 100;
const ZOOM_STEP = 1.8;

/** `onMove` is for a change to the view alone, which is cheaper than the state's `onChange`. */
export function listenToMap(state, stage, onMove) {
  const { view } = state;
  const canvas = byId("map");

  function pan(right, down, isAnimated) {
    view.pan(right, down, isAnimated);
    if (!state.isFollowing) return onMove();
    state.follow(false);
  }

  /** A followed device stays where it is on the screen. */
  function zoom(factor, point = [view.width / 2, view.height / 2], isAnimated = false) {
    const { x = null, y } = (state.isFollowing && state.device) || {};
    const from = isAnimated ? view.target : view;
    const fixed = x === null ? point : [view.screenX(x, from), view.screenY(y, from)];
    view.zoom(factor, fixed, isAnimated);
    onMove();
  }

  function fit() {
    state.fit(true);
    onMove();
  }

  listenForGestures(canvas, {
    pan,
    zoom,
    doubleTap: (point) => zoom(ZOOM_STEP, point, true),
    tap(point, isFinger) {
      const device = stage.deviceAt(point, isFinger ? FINGER_REACH_PX : MOUSE_REACH_PX);
      const { zone } = stage.pillAt(point) ?? {};
      if (device) state.choose(device.id);
      else if (zone) state.list({ zone });
    },
    hover(point) {
      const device = point && stage.deviceAt(point, MOUSE_REACH_PX);
      canvas.classList.toggle("over-device", Boolean(device));
      if (device !== stage.hovered) stage.repaint();
      stage.hovered = device;
    },
  });

  listenToZoomButtons((factor) => zoom(factor, undefined, true), fit);
  onKeys(canvas, {
    ArrowLeft: () => pan(PAN_STEP_PX, 0, true),
    ArrowRight: () => pan(-PAN_STEP_PX, 0, true),
    ArrowUp: () => pan(0, PAN_STEP_PX, true),
    ArrowDown: () => pan(0, -PAN_STEP_PX, true),
    PageUp: () => stepFloor(state, 1),
    PageDown: () => stepFloor(state, -1),
  });
}

/** And to the keys that do the same. */
export function listenToZoomButtons(zoom, fit) {
  const [zoomIn, zoomOut] = [() => zoom(ZOOM_STEP), () => zoom(1 / ZOOM_STEP)];
  byId("zoom-in").onclick = zoomIn;
  byId("zoom-out").onclick = zoomOut;
  byId("fit").onclick = fit;
  onKeys(document, { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: fit });
}

export function listenToPanel(state, panel) {
  const search = byId("search");
  search.oninput = () => state.list({ query: search.value });
  byId("finder").onsubmit = (event) => {
    event.preventDefault();
    panel.results.pickBest();
    // This also puts a phone's keyboard away.
    byId("panels").querySelector("section:not([hidden]) h2[tabindex]")?.focus();
  };
  byId("follow").onclick = () => state.follow(!state.isFollowing);
  byId("sites").onchange = ({ target }) => {
    location.assign(`?${new URLSearchParams({ site: target.value })}`);
  };
  for (const button of document.querySelectorAll(".back")) button.onclick = () => state.back();

  function stepFocus(step) {
    const rows = byId("panels").querySelectorAll("section:not([hidden]) li > button:enabled");
    const stops = [search, ...rows];
    stops[Math.max(0, stops.indexOf(document.activeElement)) + step]?.focus();
  }

  onKeys(document, { "/": () => (search.focus(), search.select()), Escape: () => state.back() });
  onKeys(byId("panels"), { ArrowDown: () => stepFocus(1), ArrowUp: () => stepFocus(-1) });
  onKeys(search, { ArrowDown: () => stepFocus(1), Escape: () => state.back() });
}

/** Keys that are typed into a field, and the browser's own shortcuts, are left alone. */
export function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const isTyped = event.target !== target && event.target.closest?.("input, select, dialog");
    const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
    if (isTyped || isShortcut || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}
