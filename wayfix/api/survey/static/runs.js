// What the site's latest retrainings did, and when the next is.

import { byId, element, fill, setText } from "../../map/static/dom.js";
import { moment, serverNow } from "../../map/static/times.js";
import { sentence } from "./server.js";

const TITLES = {
  promoted: "New model put live",
  refused: "Refused",
  nothing_new: "Nothing new",
  failed: "Failed",
};
const UNSCHEDULED = "This site is retrained only when you, or a scheduler of your own, ask.";

function nextRunWords({ next_run: next, state }) {
  if (!next) return UNSCHEDULED;
  if (state === "running") return "This site retrains by itself, to follow its access points.";
  if (next.waits_for_survey) {
    return "Press Train when you have finished surveying. Otherwise the site retrains by itself"
      + ` with what it has. Next: ${moment(next.at_ms)}.`;
  }
  const when = next.at_ms > serverNow() ? `Next: ${moment(next.at_ms)}` : "The next run is due now";
  return `This site retrains by itself, to follow its access points. ${when}.`;
}

/** `above` is what the step already says, which is not said twice. */
export function showRuns(training, isLive, above) {
  const runs = (training?.runs ?? []).map((run) => ({ key: run.ended_ms, ...run }));
  byId("retrainings").hidden = !(training && (isLive || runs.length));
  if (!training) return;
  byId("next-run").hidden = !(isLive || training.next_run);
  setText(byId("next-run"), nextRunWords(training));
  const make = () => element("li", "", element("time"), element("b"), element("p", "hint"));
  fill(byId("runs"), runs, make, (line, run) => {
    const [time, title, detail] = line.children;
    line.className = run.outcome;
    setText(time, moment(run.ended_ms));
    setText(title, TITLES[run.outcome] + (run.times > 1 ? `, ${run.times} times` : ""));
    setText(detail, sentence(run.detail));
    detail.hidden = run === runs[0] && sentence(run.detail) === above;
  });
}
