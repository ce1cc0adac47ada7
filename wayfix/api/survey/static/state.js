// All that the page knows, and which step it is at.

import { View } from "../../map/static/view.js";
import { isWithin } from "./geometry.js";
import { Outbox } from "./outbox.js";
import { Poll, getOverview } from "./server.js";
import { Site } from "./site.js";
import { store, stored } from "./storage.js";
import { Tally } from "./tally.js";
import { Tapping } from "./tapping.js";

/** In milliseconds of buzz and of rest: to be felt without looking. */
const BUZZES = { enough: [90, 60, 90], time: [300] };
/** Long enough to read two lines while walking. */
const PROBLEM_MS = 10_000;

export class State {
  view = new View();
  /** What to look for among the devices. */
  query = "";
  /** The anchor that is being changed. One that is not yet placed has only its name. */
  anchor = null;
  /** The fixed tag that is being changed. A new one has only an empty `device_id`. */
  fixedTag = null;
  /** Why the last thing that the user did has failed. */
  problem = "";
  /** What the page is busy with, in a word, or null. */
  task = null;
  #problemTimer = null;
  #tally = null;

  /** With no name, there is no site yet. */
  constructor(name, onChange) {
    this.onChange = onChange;
    this.overviewPoll = new Poll(() => getOverview(this.query, name), onChange);
    this.outbox = new Outbox((walk, hasChanged) => {
      this.tapping?.takeReply(walk);
      if (hasChanged && walk !== this.site?.ownWalk) this.site?.coveragePoll.refresh();
      onChange();
    });
    if (!name) return;
    this.site = new Site(name, onChange);
    this.trainingPoll = new Poll(() => this.site.call("GET", "training"), onChange);
    this.tapping = new Tapping(this.outbox, this.site, (why) => {
      if (BUZZES[why]) navigator.vibrate?.(BUZZES[why]);
    });
    /** The user's `device`, `floor`, `way` and `unit`, and whether they have `roomsOnly`. */
    this.choices = stored(`site.${name}`) ?? {};
  }

  /** What must have been answered before anything can be shown. */
  get firstPolls() {
    const { overviewPoll, site } = this;
    return site ? [overviewPoll, site.planPoll, site.coveragePoll] : [overviewPoll];
  }

  get floor() {
    const floors = this.site?.floors ?? [];
    return floors.find(({ key }) => key === this.choices.floor) ?? floors[0];
  }

  get tally() {
    this.#tally = Tally.of(this.site, this.outbox, this.#tally);
    return this.#tally;
  }

  get suggestions() {
    return this.trainingPoll.answer?.result?.assessment?.survey_next ?? [];
  }

  /** The step in the address, or the one that must come before it. */
  get step() {
    const { site, choices } = this;
    const asked = new URLSearchParams(location.hash.slice(1)).get("step");
    if (!site || asked === "site") return "site";
    if (["device", "train", "fixed-tags"].includes(asked)) return asked;
    if (asked === "fixed-tag") return this.fixedTag ? asked : "fixed-tags";
    if (!site.floors.length && !site.zones.length) return choices.roomsOnly ? "zones" : "kind";
    const isPlanned = site.floors.some((floor) => floor.isReady) || site.zones.length;
    const step = asked ?? (isPlanned ? "survey" : "plan");
    if (step === "survey") return !isPlanned ? "plan" : choices.device ? step : "device";
    if (step === "walks" || step === "zones") return step;
    if (!this.floor) return "zones";
    if (step === "scale" && this.floor.image) return step;
    if (step === "anchor") return this.anchor ? step : "anchors";
    if (step === "anchors") return step;
    return ["earth", "outline"].includes(step) && this.floor.isReady ? step : "plan";
  }

  go(step) {
    location.hash = new URLSearchParams({ step });
    this.onChange();
  }

  choose(choices) {
    store(`site.${this.site.name}`, Object.assign(this.choices, choices));
    this.onChange();
  }

  /** Whether a point is on the floor's plan. If that has no scale, it says so. */
  acceptsTap(point) {
    const { edges } = this.floor;
    if (!edges) this.report("Set this floor's scale first, under Plan.");
    return Boolean(edges) && isWithin(edges, point);
  }

  report(problem) {
    this.problem = problem;
    clearTimeout(this.#problemTimer);
    if (problem) this.#problemTimer = setTimeout(() => this.report(""), PROBLEM_MS);
    this.onChange();
  }

  /** Does one thing at a time, and says why if it fails. */
  async attempt(act, task = "Saving") {
    if (this.task) return;
    this.task = task;
    this.report("");
    try {
      await act();
    } catch (error) {
      this.report(error.message);
    }
    this.task = null;
    this.onChange();
  }
}
