// The buildings and their floors, each with its count of devices.

import { byId, counted, element, fill, fillSelect, setText } from "./dom.js";
import { buildingName } from "./names.js";

let scrolledTo = null;

export function showFloorPicker(state) {
  const { site: { board }, floor: shown, matchSet } = state;
  const floors = state.floors.filter((floor) => floor !== board);
  byId("floor-picker").hidden = !floors.length;
  if (!floors.length) return;
  // While there is a list, the counts say where its devices are.
  const count = (floor) => state.devicesOn(floor)
    .reduce((sum, device) => sum + (!matchSet || matchSet.has(device)), 0);
  const buildings = [...new Set(floors.map((floor) => floor.building))];
  const building = shown === board ? buildings[0] : shown.building;
  fillSelect(byId("buildings"), buildings.map((one) => [one, buildingName(one)]), building);
  byId("buildings").onchange = ({ target }) => {
    const within = floors.filter((floor) => floor.building === target.value);
    state.pickFloor(within.reduce((best, one) => (count(one) > count(best) ? one : best)));
  };

  const make = () => element("li", "", element("button", "", element("span"), element("small")));
  const within = state.floors.filter((floor) => floor === board || floor.building === building);
  fill(byId("floors"), within, make, ({ firstChild: button }, floor) => {
    setText(button.firstChild, floor === board ? board.name : `Floor ${floor.level}`);
    const there = count(floor);
    setText(button.lastChild, there ? there.toLocaleString("en") : "");
    button.ariaLabel = `${floor.name}: ${counted(there, "device")}`;
    button.ariaPressed = floor === shown;
    button.onclick = () => state.pickFloor(floor);
  });
  if (scrolledTo !== shown) {
    scrolledTo = shown;
    const list = byId("floors");
    const { offsetLeft, offsetWidth } = list.children[within.indexOf(shown)];
    list.scrollLeft = offsetLeft - (list.clientWidth - offsetWidth) / 2;
  }
}

/** To the next floor up for 1, and down for -1. */
export function stepFloor(state, step) {
  const { floors } = state;
  const next = floors[floors.indexOf(state.floor) + step];
  if (next) state.pickFloor(next);
}
