// Surveying: by standing at spots, by walking between waypoints, or by picking rooms.

import { byId, counted, element, fill, setText } from "../../map/static/dom.js";
import { ago } from "../../map/static/times.js";
import { shapeAt } from "./geometry.js";
import { promptOf, warningOf } from "./prompts.js";
import { ask } from "./question.js";
import { readingsOf } from "./reception.js";
import { floorKeyOf } from "./site.js";
import { ROOM_SCANS } from "./tapping.js";
import { suggestionMarks } from "./train-step.js";

/** The latest scans that get a bar. */
const BARS = 12;
const TAP_BUZZ_MS = 15;
const MIXING = {
  room: "This site has taps on the plan, and a picked room has no coordinates. Training will"
    + " either leave the picked rooms out, or give rooms but no dots.",
  plan: "This site was surveyed by picking rooms. Until taps on the plan cover every one of"
    + " those rooms, it gives rooms but no dots.",
};

export class SurveyStep {
  #hasAgreedToMix = false;
  #wakeLock = null;

  constructor(state) {
    this.state = state;
    const changing = (change) => () => {
      change();
      state.onChange();
    };
    byId("end-tap").onclick = changing(() => state.tapping.stop());
    byId("undo").onclick = changing(() => state.tapping.undo());
    byId("to-walks").onclick = () => state.go("walks");
    for (const button of byId("ways").children) {
      const { value: way } = button;
      button.onclick = () => (this.#wouldMix(way) ? this.#askToMix(way) : this.#take(way));
    }
    document.addEventListener("keydown", (event) => {
      const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
      if (isUndo && !byId("survey-step").hidden) byId("undo").click();
    });
  }

  get way() {
    const { floor, choices, site } = this.state;
    if (!floor || !site.floors.some((one) => one.isReady)) return "room";
    return choices.way ?? (site.coverage.has_coordinates === false ? "room" : "stand");
  }

  get usesStage() {
    return this.state.site.floors.some((floor) => floor.image);
  }

  enter() {
    this.state.trainingPoll.refresh();
    this.tick();
  }

  leave() {
    this.state.tapping.rest();
    this.#wakeLock?.then((lock) => lock?.release());
  }

  tick() {
    const { tapping, site, choices } = this.state;
    tapping.carry(choices.device);
    if (site.ownWalk !== tapping.walk) {
      site.ownWalk = tapping.walk;
      site.coveragePoll.refresh();
    }
    // The browser takes it back whenever the page is hidden.
    this.#wakeLock ??= navigator.wakeLock?.request("screen").then((lock) => {
      lock.onrelease = () => (this.#wakeLock = null);
      return lock;
    }, () => null);
  }

  tap(point) {
    const { state, way } = this;
    const { floor: { building, floor, shapes }, tapping } = state;
    if (!state.acceptsTap(point)) return;
    if (way === "room") {
      const shape = shapeAt(shapes, point);
      return shape && this.#pickRoom(shape.zone);
    }
    const place = { x: point[0], y: point[1], building, floor };
    return this.#record(() => (way === "walk" ? tapping.pass(place) : tapping.stay(place)));
  }

  marks() {
    const { floor, tally, tapping } = this.state;
    const [legs, dots] = [[], []];
    const isHere = (tap) => !tap.zone && floorKeyOf(tap) === floor.key;
    for (const tap of tapping.walks.flatMap((walk) => walk.taps).filter(isHere)) {
      if (tap.walked) legs.push([dots.at(-1), [tap.x, tap.y]]);
      dots.push([tap.x, tap.y]);
    }
    const marks = suggestionMarks(this.state);
    if (tapping.last && isHere(tapping.last)) {
      marks.pins.push({ point: dots.at(-1), fill: tapping.isBusy ? "chosen" : "accent" });
    }
    const outline = floor.shapes.find(({ name }) => name === tapping.open?.zone)?.outline;
    return { ...marks, legs, dots, outline, counts: Object.fromEntries(tally.byZone) };
  }

  show() {
    const { state, way } = this;
    const { title, note, tone = "", share, elapsedMs, end } = promptOf(state.tapping, way);
    setText(byId("prompt-title"), title);
    setText(byId("prompt-note"), note);
    byId("prompt").className = tone;
    setText(byId("timer"), elapsedMs === undefined ? "" : minutesAndSeconds(elapsedMs));
    setText(byId("end-tap"), end ?? "");
    byId("end-tap").hidden = !end;
    Object.assign(byId("tap-progress"), { hidden: share === undefined, value: share ?? 0 });
    setText(byId("warning-text"), warningOf(state));
    byId("undo").disabled = !state.tapping.last;
    byId("ways").hidden = !state.site.floors.some((floor) => floor.isReady);
    for (const button of byId("ways").children) button.ariaPressed = button.value === way;
    byId("room-choices").hidden = way !== "room";
    if (way === "room") this.#showRooms();
    this.#showReception();
  }

  #showRooms() {
    const { site, floor, tally, tapping, suggestions } = this.state;
    const zones = site.zonesOn(this.usesStage ? floor : null);
    const rooms = new Map(zones.map((zone) => [zone.name, { ...zone, key: zone.name }]));
    const make = () => element("li", "", element("button", "", element("b"), element("span")));
    fill(byId("rooms"), [...rooms.values()], make, ({ firstChild: button }, room) => {
      const scans = tally.inZone(room.name);
      const isSuggested = suggestions.some(({ zone }) => zone === room.name);
      setText(button.firstChild, room.name);
      setText(button.lastChild, counted(scans, "scan") + (isSuggested ? " · add more" : ""));
      button.style.setProperty("--share", `${(100 * scans) / ROOM_SCANS}%`);
      button.className = isSuggested ? "suggested" : "";
      button.ariaPressed = room.name === tapping.open?.zone;
      button.onclick = () => this.#pickRoom(room);
    });
  }

  #showReception() {
    const { tapping: { reception }, choices: { device }, overviewPoll, site } = this.state;
    const { scans, latest, heardMs } = reception;
    const heard = latest && [readingsOf(latest), ago(heardMs)];
    setText(byId("heard"), [device, ...heard ?? ["listening"]].join(" · "));
    const sites = overviewPoll.answer.devices.filter(({ device_id: id }) => id === device)
      .map((one) => one.site);
    byId("other-site").hidden = !sites.length || sites.includes(site.name);
    setText(byId("other-site"), `It sends to “${sites[0]}”, so it will not be on this map.`);
    const most = Math.max(1, ...scans.map((scan) => scan.access_points));
    const bars = scans.map((scan, at) => {
      // Scans that came together need a key each.
      const together = scans.slice(at).filter((one) => one.arrived_ms === scan.arrived_ms);
      return { ...scan, key: `${scan.arrived_ms} ${together.length}` };
    });
    fill(byId("scans"), bars.slice(-BARS), () => element("li"), (bar, scan) => {
      bar.className = scan.state;
      bar.style.setProperty("--share", `${(100 * scan.access_points) / most}%`);
    });
  }

  #pickRoom({ name: zone, building, floor }) {
    const { tapping } = this.state;
    if (tapping.open?.zone === zone) return;
    this.#record(() => tapping.stay(floor === null ? { zone } : { zone, building, floor }));
  }

  #record(add) {
    // The tap is not kept for after the question, since its time would be wrong by then.
    if (this.#wouldMix(this.way)) return this.#askToMix(this.way);
    this.tick();
    add();
    navigator.vibrate?.(TAP_BUZZ_MS);
    this.state.report("");
  }

  #take(way) {
    if (way !== this.way) this.state.tapping.rest();
    this.state.choose({ way });
  }

  /** Whether the site would get both labels with coordinates and labels without. */
  #wouldMix(way) {
    const { site, tapping } = this.state;
    const isRoom = way === "room";
    const isOtherKind = (tap) => Boolean(tap.zone) !== isRoom;
    return !this.#hasAgreedToMix && (site.coverage.has_coordinates === isRoom
      || tapping.walks.some((walk) => walk.taps.some(isOtherKind)));
  }

  #askToMix(way) {
    const act = () => {
      this.#hasAgreedToMix = true;
      this.#take(way);
    };
    ask({
      title: "Mix two kinds of survey?",
      text: MIXING[way === "room" ? "room" : "plan"],
      answers: [{ label: "Mix them", kind: "danger", act }],
    });
  }
}

function minutesAndSeconds(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  return `${Math.floor(seconds / 60)}:${`${seconds % 60}`.padStart(2, "0")}`;
}
