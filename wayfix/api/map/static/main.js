// Joins the parts. Every change goes to the state, and `show` then brings the page up to date.

import { readAddress, writeAddress } from "./address.js";
import { showBoard } from "./board.js";
import { onThemeChange } from "./colours.js";
import { listenToMap, listenToPanel } from "./controls.js";
import { byId } from "./dom.js";
import { Feed } from "./feed.js";
import { showFloorPicker } from "./floor-picker.js";
import { Panel } from "./panel.js";
import { listenToSheet } from "./sheet.js";
import { Stage } from "./stage.js";
import { State } from "./state.js";
import { showStatus } from "./status.js";
import { takeTokenFromAddress } from "./token.js";

/** Ages are shown to the second, also while the server does not answer. */
const TICK_MS = 1000;

const state = new State(show);
const feed = new Feed(new URLSearchParams(location.search).get("site") || null, state.devices);
const stage = new Stage(state);
const panel = new Panel(state, feed);
let shownAt = 0;

function show() {
  shownAt = performance.now();
  showStatus(feed, state.site);
  // Until then the survey's units are unknown, and so is the floor to start on.
  if (!state.site.hasTried) return;
  state.settle();
  state.site.loadPlans(state.floor, show);
  showFloorPicker(state);
  panel.show();
  showBoard(state);
  stage.update();
  writeAddress(state);
}

function onMove() {
  stage.repaint();
  writeAddress(state);
}

function onAddress() {
  takeTokenFromAddress();
  readAddress(state);
  show();
}

new ResizeObserver(([{ contentRect }]) => {
  state.view.width = Math.max(1, contentRect.width);
  state.view.height = Math.max(1, contentRect.height);
  state.keepFitted();
  stage.update();
  stage.paint(); // Now, or the old picture would be stretched for a frame.
}).observe(byId("stage"));

listenToMap(state, stage, onMove);
listenToPanel(state, panel);
listenToSheet();
onThemeChange(show);
addEventListener("hashchange", onAddress);
setInterval(() => document.hidden || performance.now() - shownAt < TICK_MS || show(), TICK_MS / 2);
onAddress();
// On a slow network, the user may have begun to type before this script came.
if (byId("search").value) state.list({ query: byId("search").value });
feed.run(() => {
  if (feed.latest) state.site.load(feed.latest, show);
  show();
});
