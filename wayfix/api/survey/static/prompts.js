// What the surveyor is told: what to do now, and what is going wrong.

import { counted } from "../../map/static/dom.js";
import { floorName } from "../../map/static/names.js";
import { clock } from "./clock.js";
import { connection } from "./server.js";

const INVITATIONS = {
  stand: ["Tap where you stand", "Then hold still for a few scans."],
  walk: ["Tap where you start", "Walk straight and steadily, and tap at each turn."],
  room: ["Pick your room", "Then walk around it, with the screen on."],
};

/** A `title`, a `note`, and perhaps a `tone`, the `share` that is done, and a button's `end`. */
export function promptOf(tapping, way) {
  if (tapping.open) return collecting(tapping);
  if (tapping.isWalking) {
    const note = tapping.ending === "slow"
      ? "That stretch took long, so it is left out. Pause when you stop."
      : "To stop, tap and then pause.";
    return { title: "Tap at your next turn", note, end: "Pause" };
  }
  const [title, note] = INVITATIONS[way];
  const { ending, last } = tapping;
  if (ending === "undone") {
    const { zone, building, floor } = tapping.undone;
    return { title, note: `Last tap undone (${zone ?? floorName(building, floor)}).` };
  }
  if (ending === "away") return { title, note: "Stopped while this page was out of sight." };
  if (ending && way === "walk") return { title: "Paused", note: "Tap where you are to go on." };
  return ending && last ? ended(tapping) : { title, note };
}

function collecting({ open, wanted, scansOfLast: scans, expectedMs }) {
  const title = open.zone ?? "Hold still";
  const elapsedMs = clock.now() - open.time_ms;
  const always = { title, elapsedMs, end: "Done" };
  if (connection.isLost) {
    return { ...always, note: "Going by the time, while offline.", share: elapsedMs / expectedMs };
  }
  const count = `${scans} of ${counted(wanted, "scan")}`;
  return { ...always, note: open.zone ? `${count}. Walk around.` : count, share: scans / wanted };
}

/** Scans may still come, and then this changes. */
function ended({ last, scansOfLast: scans, outbox }) {
  const next = last.zone ? "Pick the next room when there." : "Tap again a few steps away.";
  const count = scans ? `${counted(scans, "scan")} here. ` : "";
  if (scans || outbox.waiting) return { title: "Move on", note: count + next, tone: "good" };
  const note = "Late ones will still count. If none come, tap here again.";
  return { title: "No fresh scan yet", note, tone: "poor" };
}

/** The most pressing one, or nothing. */
export function warningOf({ outbox, tapping }) {
  const refused = tapping.walks.find((walk) => walk.refusal) ?? tapping.walk;
  if (refused?.refusal) return `The server refuses a walk. ${refused.refusal}`;
  if (connection.isLost) {
    return outbox.isDurable
      ? "No connection. Carry on: your taps are kept, and sent when it is back."
      : "No connection. Keep this page open: the browser will not store your taps.";
  }
  const { failure } = outbox;
  return failure ? `${failure} Your taps are kept.` : tapping.reception.warning ?? "";
}
