// How far the survey has come: the scans in each zone, and the walks, which can be deleted.

import { zoneColour } from "../../map/static/colours.js";
import { byId, counted, setText } from "../../map/static/dom.js";
import { showRows } from "../../map/static/rows.js";
import { duration, moment } from "../../map/static/times.js";
import { lastTime } from "./outbox.js";
import { confirm } from "./question.js";

const POLL_MS = 3000;

export class WalksStep {
  constructor(state) {
    this.state = state;
  }

  enter() {
    this.state.site.coveragePoll.refresh();
  }

  tick() {
    this.state.site.coveragePoll.every(POLL_MS);
  }

  show() {
    const { site, tally } = this.state;
    setText(byId("walks-title"), `${counted(tally.scans, "scan")} so far`);
    const names = [...new Set(site.zones.map((zone) => zone.name))]
      .sort((one, other) => tally.inZone(one) - tally.inZone(other));
    byId("zone-counts-title").hidden = !names.length;
    showRows(byId("zone-counts"), names.map((name) => ({
      key: name,
      name,
      kind: "zone",
      value: tally.inZone(name).toLocaleString("en"),
      share: tally.inZone(name) / Math.max(1, tally.inZone(names.at(-1))),
      colour: zoneColour(name, "solid"),
    })));
    const walks = this.#walks();
    byId("walk-list-title").hidden = !walks.length;
    showRows(byId("walk-list"), walks.map((walk) => {
      const scans = counted(walk.scans, "scan");
      const name = `${moment(walk.first_ms)} · ${duration(walk.last_ms - walk.first_ms)}`;
      const text = `${name}, with ${walk.device_id}. Its ${scans} cannot be brought back.`;
      return {
        key: walk.walk,
        name,
        note: `${scans} · ${walk.device_id}`,
        value: "Delete",
        mark: "unmarked",
        act: () => confirm("Delete this walk?", text, "Delete it", () => this.#delete(walk.walk)),
      };
    }));
  }

  /** The server's, and those of this page that it has not listed. */
  #walks() {
    const { site, tapping, outbox } = this.state;
    const own = tapping.walks.map((walk) => ({
      walk: walk.id,
      device_id: walk.device,
      scans: outbox.replies.get(walk)?.labelled ?? 0,
      first_ms: walk.taps[0].time_ms,
      last_ms: lastTime(walk),
    }));
    const walks = new Map([...own, ...site.coverage.walks].map((walk) => [walk.walk, walk]));
    return [...walks.values()].sort((one, other) => other.first_ms - one.first_ms);
  }

  async #delete(id) {
    const { site, outbox } = this.state;
    await outbox.remove(id, () => site.call("DELETE", `walks/${id}`));
    await site.coveragePoll.refresh();
  }
}
