// Joins the parts. Every change goes to the state, and `show` then brings the page up to date.

import { onThemeChange } from "../../map/static/colours.js";
import { byId } from "../../map/static/dom.js";
import { takeTokenFromAddress } from "../../map/static/token.js";
import { AnchorStep } from "./anchor-step.js";
import { AnchorsStep } from "./anchors-step.js";
import { DeviceStep } from "./device-step.js";
import { EarthStep } from "./earth-step.js";
import { FixedTagStep } from "./fixed-tag-step.js";
import { FixedTagsStep } from "./fixed-tags-step.js";
import { showFrame } from "./frame.js";
import { OutlineStep } from "./outline-step.js";
import { KindStep, PlanStep } from "./plan-step.js";
import { ScaleStep } from "./scale-step.js";
import { SiteStep } from "./site-step.js";
import { Stage } from "./stage.js";
import { State } from "./state.js";
import { SurveyStep } from "./survey-step.js";
import { TrainStep } from "./train-step.js";
import { WalksStep } from "./walks-step.js";
import { ZonesStep } from "./zones-step.js";

/** An open tap is lengthened this often, so it is never more than this short. */
const TICK_MS = 250;
const TICKS_PER_SENDING = 4;
/** Between tries at what the page cannot start without. */
const RETRY_MS = 2000;
/** Between looks at what others may have changed. */
const REFRESH_MS = 15_000;

takeTokenFromAddress();
const state = new State(new URLSearchParams(location.search).get("site"), showSoon);
const stage = new Stage(state);
// A step has `show()`. It may have `enter()`, `leave()`, `tick()` and `usesStage`.
const steps = {
  site: new SiteStep(state),
  kind: new KindStep(state),
  plan: new PlanStep(state),
  scale: new ScaleStep(state),
  earth: new EarthStep(state),
  zones: new ZonesStep(state),
  outline: new OutlineStep(state),
  anchors: new AnchorsStep(state),
  anchor: new AnchorStep(state),
  device: new DeviceStep(state),
  survey: new SurveyStep(state),
  walks: new WalksStep(state),
  train: new TrainStep(state),
  "fixed-tags": new FixedTagsStep(state),
  "fixed-tag": new FixedTagStep(state),
};
let shown = { name: null, floor: null };
let isQueued = false;
let ticks = 0;

const isLoaded = () => state.firstPolls.every((poll) => poll.answer);

/** Once, however many changes one event makes. */
function showSoon() {
  if (isQueued) return;
  isQueued = true;
  queueMicrotask(() => {
    isQueued = false;
    show();
  });
}

function show() {
  if (!isLoaded()) return showFrame(state, null);
  const [name, floor] = [state.step, state.floor?.key];
  const [step, isNew] = [steps[name], name !== shown.name];
  if (isNew || floor !== shown.floor) {
    steps[shown.name]?.leave?.();
    shown = { name, floor };
    step.enter?.();
  }
  for (const one in steps) byId(`${one}-step`).hidden = one !== name;
  const hasStage = Boolean(step.usesStage && state.floor);
  document.body.classList.toggle("with-stage", hasStage);
  step.show();
  if (hasStage) stage.show(step);
  showFrame(state, name);
  if (isNew) byId(`${name}-step`).querySelector("h2").focus();
}

function tick() {
  state.tapping?.tick();
  if (state.overviewPoll.answer && ticks++ % TICKS_PER_SENDING === 0) {
    state.outbox.tend(shown.name === "survey" && !document.hidden ? state.tapping.walk : null);
  }
  if (document.hidden) return;
  for (const poll of state.firstPolls) poll.every(poll.failure ? RETRY_MS : REFRESH_MS);
  steps[shown.name]?.tick?.();
  show();
}

onThemeChange(show);
byId("problem").onclick = () => state.report("");
addEventListener("hashchange", () => {
  takeTokenFromAddress();
  state.report("");
});
addEventListener("beforeunload", (event) => {
  if (state.outbox.waiting && !state.outbox.isDurable) event.preventDefault();
});
setInterval(tick, TICK_MS);
tick();
