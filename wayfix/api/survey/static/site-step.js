// Choosing a site, or making one.

import { byId, counted } from "../../map/static/dom.js";
import { inOrder } from "../../map/static/names.js";
import { showRows } from "../../map/static/rows.js";
import { siteQuery } from "./frame.js";
import { ask } from "./question.js";
import { call, sitePath } from "./server.js";
import { readName } from "./typed.js";

const POLL_MS = 2000;

export function openSite(name) {
  location.assign(siteQuery(name));
}

async function makeSite(text) {
  const name = readName(text);
  if (/\/|^\.\.?$/.test(name)) throw new Error("Use a name that has no slash, and is not a dot.");
  const plan = await call("GET", sitePath(name, "plan"));
  if (!plan.revision) await call("PUT", sitePath(name, "plan"), { json: plan });
  openSite(name);
}

export class SiteStep {
  constructor(state) {
    this.state = state;
    byId("new-site").onclick = () => ask({
      title: "New site",
      text: "Its devices must name it when they send their scans.",
      fields: [{ label: "Name", required: true, autocapitalize: "none" }],
      answers: [{ label: "Make the site", kind: "primary", act: makeSite }],
    });
  }

  tick() {
    this.state.overviewPoll.every(POLL_MS);
  }

  show() {
    const { default_site: usual, sites, devices_by_site: counts } = this.state.overviewPoll.answer;
    const sending = (name) => (Object.hasOwn(counts, name) ? counts[name] : 0);
    const heard = inOrder(Object.keys(counts)).sort((one, other) => sending(other) - sending(one));
    const names = new Set([...heard, ...inOrder(sites), usual]);
    const noteOf = (name) => {
      if (sending(name)) return `${counted(sending(name), "device")} sending here`;
      return name === usual ? "For devices that name no site" : "No device heard lately";
    };
    showRows(byId("site-choices"), [...names].map((name, at) => ({
      key: name,
      name,
      note: noteOf(name),
      value: sites.includes(name) ? "Open" : "Start",
      mark: "unmarked",
      kind: at ? "" : "offered",
      act: () => openSite(name),
    })));
  }
}
