// Training, its outcome, how good the model is, and where to survey next.

import { byId, counted, element, fill, setText } from "../../map/static/dom.js";
import { floorName } from "../../map/static/names.js";
import { showRows } from "../../map/static/rows.js";
import { duration, serverNow } from "../../map/static/times.js";
import { showRuns } from "./runs.js";
import { sentence } from "./server.js";
import { floorKeyOf } from "./site.js";
import { percent } from "./typed.js";

const RUNNING_POLL_MS = 700;
const IDLE_POLL_MS = 5000;
/** In pixels per metre, on going to a place: near enough to tap where one stands. */
const LEAST_SCALE = 10;
const FIRST_STEP = "Survey a few places first, or place three or more anchors under Plan. Labels"
  + " from find3's app are found when you train.";
const OUTCOMES = {
  promoted: "The new model is live",
  refused: "The new model was not put live",
  nothing_new: "Nothing new to learn",
  failed: "Training failed",
};

const metres = (error) => `${error.toFixed(error < 1 ? 2 : 1)} m`;
const FIGURES = [
  ["mean_error_m", "mean error", metres],
  ["p90_error_m", "or less, 9 times in 10", metres],
  ["zone_accuracy", "in the right zone", percent],
  ["floor_accuracy", "on the right floor", percent],
];

/** What is covered, and where to survey next, on the floor that is shown. */
export function suggestionMarks({ suggestions, floor, tally }) {
  const areas = suggestions.flatMap(({ x, y, radius_m: radiusM, ...where }, at) =>
    (x !== null && floorKeyOf(where) === floor.key
      ? { point: [x, y], radiusM, text: `${at + 1}`, fill: "suggested" }
      : []));
  const covered = tally.spots.filter(({ key }) => key === floor.key).map(({ point }) => point);
  return { covered, areas, pins: [...areas] };
}

export class TrainStep {
  #wasRunning = false;

  constructor(state) {
    this.state = state;
    byId("train").onclick = () => state.attempt(async () => {
      await state.outbox.flush(state.site.name);
      const started = await state.site.call("POST", "training");
      await state.trainingPoll.refresh(async () => started);
    }, "Starting");
  }

  get usesStage() {
    return this.state.site.floors.some((floor) => floor.isReady || (floor.bounds && !floor.image)
      || floor.spots.length);
  }

  get #isRunning() {
    return this.state.trainingPoll.answer?.state === "running";
  }

  enter() {
    this.state.trainingPoll.refresh();
    this.state.site.coveragePoll.refresh();
  }

  tick() {
    const { trainingPoll, site } = this.state;
    trainingPoll.every(this.#isRunning ? RUNNING_POLL_MS : IDLE_POLL_MS);
    if (this.#wasRunning && !this.#isRunning) site.coveragePoll.refresh();
    this.#wasRunning = this.#isRunning;
  }

  marks() {
    return suggestionMarks(this.state);
  }

  show() {
    const { trainingPoll: { answer: training }, site, task, tally } = this.state;
    const result = this.#isRunning ? null : training?.result;
    const [title, note] = this.#words(training, result, tally.scans);
    setText(byId("outcome"), title);
    setText(byId("outcome-note"), note);
    setText(byId("train-time"), this.#isRunning
      ? `${duration(serverNow() - training.started_ms)} so far. It goes on if you leave this page.`
      : "");
    const bar = byId("train-progress");
    bar.hidden = !this.#isRunning;
    if (training?.done == null) bar.removeAttribute("value");
    else bar.value = training.done;
    const reasons = (result?.held_back ?? []).map((text, key) => ({ key, text }));
    fill(byId("held-back"), reasons, () => element("li"), (line, { text }) => {
      setText(line, sentence(text));
    });
    byId("unsurveyed").hidden = this.#isRunning || !site.coverage.unsurveyed;
    byId("assessment").hidden = !result?.assessment;
    if (result?.assessment) this.#showAssessment(result.assessment);
    showRuns(training, site.coverage.live, note);

    const isPromoted = result?.outcome === "promoted";
    setText(byId("train"), result ? "Train again" : "Train");
    byId("train").className = isPromoted ? "" : "primary";
    byId("train").disabled = this.#isRunning || Boolean(task);
    byId("live-map").className = isPromoted ? "primary" : "";
    byId("live-map").hidden = !(isPromoted || site.coverage.live);
  }

  #words(training, result, scans) {
    if (this.#isRunning) return ["Training", `${training.step || "Starting"}…`];
    // A scheduled run's "nothing new" is out of date as soon as more has been surveyed.
    const isOutdated = result?.outcome === "nothing_new" && training.next_run?.waits_for_survey;
    if (result && !isOutdated) return [OUTCOMES[result.outcome], sentence(result.detail ?? "")];
    const { coverage, anchors, anchorsWanted } = this.state.site;
    if (!scans && anchorsWanted) return ["Nothing surveyed here yet", FIRST_STEP];
    const sources = [[scans, "scan"], [anchors.length, "anchor"]]
      .filter(([count]) => count).map((source) => counted(...source)).join(" and ");
    const gate = coverage.live ? " It goes live only if it is no worse." : "";
    const rough = scans ? "" : " With no survey, its positions will be rough.";
    return ["Ready to train", `The model will learn from ${sources}.${rough}${gate}`];
  }

  #showAssessment(assessment) {
    const { state } = this;
    const isTelling = (key) => key !== "floor_accuracy" || state.site.floors.length !== 1;
    const figures = FIGURES.filter(([key]) => assessment[key] != null && isTelling(key))
      .map(([key, name, inWords]) => ({ key, name, value: inWords(assessment[key]) }));
    const make = () => element("div", "", element("dt"), element("dd"));
    fill(byId("figures"), figures, make, (figure, { name, value }) => {
      setText(figure.firstChild, name);
      setText(figure.lastChild, value);
    });
    setText(byId("measured-on"), sentence(assessment.measured_on));
    const anywhere = assessment.unsurveyed
      ? "Survey next wherever the plan is not yet green."
      : "No place stands out as the one to survey next.";
    setText(byId("next-title"), state.suggestions.length ? "Where to survey next" : anywhere);
    showRows(byId("survey-next"), state.suggestions.map((place, key) => ({
      key,
      name: [place.zone, floorName(place.building, place.floor)].filter(Boolean).join(" · "),
      note: place.why,
      value: "",
      mark: "numbered",
      act: () => this.#goTo(place),
    })));
  }

  #goTo(place) {
    const { state } = this;
    const { view } = state;
    if (place.floor !== null) state.choose({ floor: floorKeyOf(place) });
    state.go("survey");
    // Once the stage has fitted that floor.
    const approach = () => view.moveTo({ ...place, scale: Math.max(view.scale, LEAST_SCALE) });
    if (place.x !== null) requestAnimationFrame(approach);
  }
}
