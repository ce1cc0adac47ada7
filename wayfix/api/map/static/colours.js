// The theme's colours, for the canvas and for zones.

const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const known = new Map();

export const isDark = () => darkScheme.matches;

export function colour(name) {
  if (!known.has(name)) {
    known.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
  }
  return known.get(name);
}

/** The golden angle, so that any few zones in a row get hues far apart. */
const HUE_STEP_DEGREES = 137.5;
let zoneNumbers = new Map();

export function numberZones(names) {
  zoneNumbers = new Map(names.map((name, number) => [name, number]));
}

/** `strength` is wash, marked or solid. A stay at a spot has no zone, and is grey. */
export function zoneColour(name, strength) {
  if (name == null) return colour("wall");
  // An old stay may be in a zone that the live version lacks.
  if (!zoneNumbers.has(name)) zoneNumbers.set(name, zoneNumbers.size);
  return `oklch(${colour(`zone-${strength}`)} ${(zoneNumbers.get(name) * HUE_STEP_DEGREES) % 360})`;
}

export function onThemeChange(listener) {
  darkScheme.addEventListener("change", () => {
    known.clear();
    listener();
  });
}
