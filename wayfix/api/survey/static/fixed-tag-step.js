// One fixed tag: naming its device, giving its spot, and removing it.

import { byId, fillSelect, setText } from "../../map/static/dom.js";
import { inOrder } from "../../map/static/names.js";
import { confirm } from "./question.js";
import { floorKeyOf } from "./site.js";

const DEVICES_POLL_MS = 2000;

export class FixedTagStep {
  /** Its spot, once that is known. */
  points = [];

  constructor(state) {
    this.state = state;
    byId("fixed-tag-form").onsubmit = (event) => {
      event.preventDefault();
      state.attempt(() => this.#replaceWith(this.#asTyped()));
    };
    byId("heard-devices").onchange = ({ target }) => {
      byId("fixed-tag-device").value = target.value;
      target.value = "";
      state.report("");
    };
    byId("remove-fixed-tag").onclick = () => confirm(
      `Remove ${state.fixedTag.device_id}?`,
      "Its errors are erased. It is still located like any other device.",
      "Remove the fixed tag",
      () => this.#replaceWith(),
    );
  }

  get usesStage() {
    return this.state.site.hasCoordinates;
  }

  /** Also when another floor is picked, which keeps what has been typed. */
  enter() {
    const { fixedTag: tag, floor } = this.state;
    this.points = tag.x != null && floorKeyOf(tag) === floor?.key ? [[tag.x, tag.y]] : [];
    if (!byId("fixed-tag-step").hidden) return;
    byId("fixed-tag-device").value = tag.device_id;
    byId("fixed-tag-zone").shown = null;
  }

  tick() {
    this.state.overviewPoll.every(DEVICES_POLL_MS);
  }

  tap(point) {
    if (this.state.acceptsTap(point)) this.points = [point];
  }

  marks() {
    return { pins: this.points.map((point) => ({ point })) };
  }

  show() {
    const { site, fixedTag: tag, overviewPoll } = this.state;
    const named = new Set(site.plan.fixed_tags.map((one) => one.device_id));
    const heard = overviewPoll.answer.devices.filter((one) => one.site === site.name)
      .map((one) => one.device_id).filter((id) => !named.has(id));
    const optionsOf = (prompt, names) =>
      [["", prompt], ...inOrder(new Set(names)).map((name) => [name, name])];
    const zones = this.usesStage ? [] : site.zones.map((zone) => zone.name);
    fillSelect(byId("heard-devices"), optionsOf("Pick a device that is sending…", heard), "");
    fillSelect(byId("fixed-tag-zone"), optionsOf("Pick its room…", zones), tag.zone ?? "");
    setText(byId("fixed-tag-title"), tag.device_id || "New fixed tag");
    setText(byId("fixed-tag-note"), this.#note());
    byId("remove-fixed-tag").hidden = !tag.device_id;
    byId("save-fixed-tag").disabled = this.usesStage && !this.points.length;
  }

  #note() {
    if (!this.usesStage) return "Put it in its room first, where nobody will move it.";
    if (!this.points.length) return "Put it where nobody will move it, and tap that spot.";
    const afresh = this.state.fixedTag.device_id ? " Its errors then start afresh." : "";
    return `Drag it or tap again to move it.${afresh}`;
  }

  #asTyped() {
    const device = { device_id: byId("fixed-tag-device").value.trim() };
    if (!device.device_id) throw new Error("Pick a device, or type its id.");
    if (!this.usesStage) {
      const { value: zone } = byId("fixed-tag-zone");
      if (!zone) throw new Error("Pick its room.");
      return { ...device, zone };
    }
    const { floor: { building, floor }, site } = this.state;
    // To about a centimetre, whatever the site's unit.
    const decimals = Math.max(0, 2 + Math.round(Math.log10(Math.max(...site.metresPerUnit))));
    const [x, y] = this.points[0].map((value) => +value.toFixed(decimals));
    return { ...device, x, y, building, floor };
  }

  async #replaceWith(...tags) {
    const { state } = this;
    const isOther = (tag) => tag.device_id !== state.fixedTag.device_id;
    await state.site.edit((plan) => {
      plan.fixed_tags = [...plan.fixed_tags.filter(isOther), ...tags];
    });
    state.go("fixed-tags");
  }
}
