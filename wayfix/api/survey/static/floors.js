// Adding, changing and removing a floor of the plan.

import { byId } from "../../map/static/dom.js";
import { floorName } from "../../map/static/names.js";
import { following } from "./geometry.js";
import { ask, confirm } from "./question.js";
import { floorKeyOf } from "./site.js";
import { tidyName } from "./typed.js";

/** The server's limit, checked here so that nobody waits for an upload that is refused. */
const MOST_IMAGE_MIB = 20;
/** On a phone's own connection, the largest image takes minutes. */
const UPLOAD_TIMEOUT_MS = 300_000;
/** Images whose proportions differ by less than this share are taken to show the same area. */
const SAME_SHAPE = 0.01;
const KEPT_ON_REPLACING = "Scans, zones and anchors keep their coordinates, so it should show the"
  + " same area. A picture of the same shape keeps the scale.";

export const haveSameShape = (one, other) =>
  Math.abs((one.width / one.height) * (other.height / other.width) - 1) < SAME_SHAPE;

/** The plan's entry for a floor, which is added if it has none. */
function entryOf(plan, { building, floor }) {
  const entry = plan.floors.find((one) => floorKeyOf(one) === floorKeyOf({ building, floor }));
  return entry ?? plan.floors[plan.floors.push({ building, floor }) - 1];
}

/** A dialog's answers, for the floor that `floorOf` reads from its fields. */
function imageAnswers(state, floorOf) {
  const input = byId("image-file");
  const pick = (usesCamera) => (...texts) => {
    const floor = floorOf(...texts);
    input.value = "";
    input.onchange = () => state.attempt(() => upload(state, floor, input.files[0]), "Uploading");
    if (usesCamera) input.setAttribute("capture", "environment");
    else input.removeAttribute("capture");
    input.click();
  };
  const answers = [{ label: "Choose a picture", kind: "primary", act: pick(false) }];
  const hasCamera = matchMedia("(pointer: coarse)").matches;
  return hasCamera ? [...answers, { label: "Take a photo", act: pick(true) }] : answers;
}

async function upload(state, floor, file) {
  if (!file) return;
  if (file.size > MOST_IMAGE_MIB * 2 ** 20) {
    throw new Error(`That picture is over the limit of ${MOST_IMAGE_MIB} MiB.`);
  }
  const options = { body: file, timeoutMs: UPLOAD_TIMEOUT_MS };
  const image = await state.site.call("POST", "plan/images", options);
  await state.site.edit((plan) => {
    const entry = entryOf(plan, floor);
    if (entry.image && !haveSameShape(entry.image, image)) entry.edges = null;
    entry.image = image;
  });
  state.choose({ floor: floorKeyOf(floor) });
  state.go(state.floor.edges ? "plan" : "scale");
}

export function askForFloor(state) {
  const { site: { floors }, floor: shown } = state;
  const beside = floors.filter(({ building }) => building === shown.building);
  const next = beside.length ? beside.at(-1).floor + 1 : 0;
  const floorOf = (number, building) => {
    const floor = { building: tidyName(building), floor: Number(number) };
    if (!floors.some(({ key, image }) => image && key === floorKeyOf(floor))) return floor;
    throw new Error(`${floorName(floor.building, floor.floor)} has a plan already.`);
  };
  ask({
    title: "Add a floor",
    text: "Use a PNG, JPEG, WebP or SVG. A photo of the fire plan will do, taken straight on.",
    fields: [
      { label: "Floor number", type: "number", value: next, required: true },
      { label: "Building (optional)", value: shown?.building ?? "" },
    ],
    answers: imageAnswers(state, floorOf),
  });
}

export function askForImage(state) {
  const { floor } = state;
  ask({
    title: `${floor.image ? "Replace the" : "Add a"} plan`,
    text: floor.edges ? KEPT_ON_REPLACING : "",
    answers: imageAnswers(state, () => floor),
  });
}

export function askToRemoveFloor(state) {
  const { site, floor: { key, name, spots, anchors } } = state;
  const isElsewhere = (part) => floorKeyOf(part) !== key;
  const scans = spots.length ? " Its scans stay until you delete their walks." : "";
  const text = `Its plan, zones, anchors and fixed tags go.${scans}`;
  confirm(`Remove ${name}?`, text, "Remove the floor", () =>
    site.edit((plan) => {
      plan.floors = plan.floors.filter(isElsewhere);
      plan.zones = plan.zones.filter(isElsewhere);
      plan.fixed_tags = plan.fixed_tags.filter(isElsewhere);
      if (anchors.length) plan.anchors = (plan.anchors ?? site.anchors).filter(isElsewhere);
      if (!plan.floors.length) plan.on_earth = null;
    }));
}

/** What was drawn or tapped on the image moves with it. */
export async function setEdges(state, edges) {
  const { site, outbox, floor } = state;
  const move = floor.edges && following(floor.edges, edges);
  const movePlace = (place) => ([place.x, place.y] = move([place.x, place.y]));
  const isHere = (part) => floorKeyOf(part) === floor.key;
  await site.edit((plan) => {
    entryOf(plan, floor).edges = edges;
    if (!move) return;
    for (const zone of plan.zones.filter(isHere)) zone.outline &&= zone.outline.map(move);
    plan.anchors?.filter(isHere).forEach(movePlace);
    plan.fixed_tags.filter((tag) => isHere(tag) && tag.x !== null).forEach(movePlace);
    if (plan.floors.length === 1) plan.on_earth?.forEach(movePlace);
  });
  if (move) outbox.revise(site.name, (tap) => isHere(tap) && !tap.zone && movePlace(tap));
  state.go("plan");
}
