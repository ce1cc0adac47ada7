// What is around every step: the header with the connection's state, the tabs, and any problem.

import { byId, counted, setText } from "../../map/static/dom.js";
import { connection } from "./server.js";

/** A tap is on its way for a moment each time. It is said to wait only after this. */
const WAITING_MS = 1500;
const TABS = {
  plan: ["kind", "plan", "scale", "earth", "zones", "outline", "anchors", "anchor"],
  device: ["device"],
  survey: ["survey", "walks"],
  train: ["train"],
  check: ["fixed-tags", "fixed-tag"],
};

let nothingWaitedAt = 0;

export const siteQuery = (name) => `?${new URLSearchParams({ site: name })}`;

function statusOf({ outbox: { waiting }, task }, isLoaded) {
  if (!waiting) nothingWaitedAt = performance.now();
  if (waiting && (connection.isLost || performance.now() - nothingWaitedAt > WAITING_MS)) {
    return [`${counted(waiting, "tap")} waiting`, "stale"];
  }
  if (connection.isLost) return ["Offline", "stale"];
  if (task || waiting) return [task ?? "Saving", ""];
  return isLoaded ? ["Saved", "live"] : ["Connecting", ""];
}

/** `step` is null until the page has what it needs to start. */
export function showFrame(state, step) {
  const { site } = state;
  const [status, kind] = statusOf(state, step !== null);
  setText(byId("status"), status);
  byId("status").className = kind;
  byId("status").hidden = !site && kind === "live";
  const failure = step ? null : state.firstPolls.find((poll) => poll.failure)?.failure;
  setText(byId("problem"), failure ? `${failure.message} Trying again…` : state.problem);
  byId("tabs").hidden = !step || step === "site";
  byId("site-link").hidden = !site;
  if (!site) return;
  setText(byId("site-name"), site.name);
  byId("site-link").ariaLabel = `Site: ${site.name}`;
  for (const id of ["map-link", "live-map"]) byId(id).search = siteQuery(site.name);
  Object.values(TABS).forEach((steps, at) => {
    byId("tabs").children[at].ariaCurrent = steps.includes(step) ? "step" : null;
  });
  const hasRoomsOnly = step && step !== "kind" && !state.floor && site.zones.length;
  setText(byId("tabs").querySelector("span"), hasRoomsOnly ? "Rooms" : "Plan");
}
