// Whether the map is live, and if not, what is stale and since when.

import { byId, element, fill, fillSelect, setText } from "./dom.js";
import { ago, moment } from "./times.js";

const stale = (time) =>
  `Positions are stale${time ? ` since ${moment(time)} (${ago(time)})` : ""}.`;

const UNSURVEYED = {
  title: "This site is unsurveyed.",
  text: "Positions are rough until you survey it and train again.",
};

function noticesOf(feed, site) {
  if (feed.failure) return [{ isStale: true, title: stale(feed.updatedAt), text: feed.failure }];
  const notices = (feed.latest?.interruptions ?? []).map(({ cause, since, detail }) => {
    const time = since ? Date.parse(since) : cause === "database" && feed.updatedAt;
    // Workers go on without Redis.
    if (cause === "redis") return { title: `Since ${moment(time)}:`, text: detail };
    return { isStale: true, title: stale(time), text: detail };
  });
  if (site.failure) notices.push({ title: "The floors cannot be fetched.", text: site.failure });
  return notices;
}

export function showStatus(feed, site) {
  const notices = noticesOf(feed, site);
  if (feed.latest || feed.failure) {
    const isStale = notices.some((notice) => notice.isStale);
    byId("status").className = notices.length ? "stale" : "live";
    setText(byId("status"), isStale ? "Stale" : notices.length ? "Limited" : "Live");
  }
  notices.push(...site.planProblems().map((text) => ({ title: "Check a floor plan.", text })));
  if (site.isUnsurveyed) notices.push(UNSURVEYED);
  const make = () => element("p", "", element("strong"), " ", element("span"));
  fill(byId("notices"), notices.map((one, key) => ({ ...one, key })), make, (line, notice) => {
    setText(line.firstChild, notice.title);
    setText(line.lastChild, notice.text);
  });
  const { sites = [], site: shown } = feed.latest ?? {};
  fillSelect(byId("sites"), sites.map((name) => [name, name]), shown);
  byId("to-survey").hidden = !feed.latest?.takes_scans;
  for (const id of shown ? ["to-survey", "start-survey"] : []) {
    byId(id).href = `survey?${new URLSearchParams({ site: shown })}`;
  }
}
