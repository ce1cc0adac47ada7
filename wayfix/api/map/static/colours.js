// The theme's colours, for the canvas and for zones.

const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const known = new Map();

export function colour(name) {
  if (!known.has(name)) {
    known.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
  }
  return known.get(name);
}

/** The golden angle, so that names that differ by one digit get hues far apart. */
const HUE_STEP_DEGREES = 137.5;

/** `strength` is wash, marked or solid. A stay at a spot has no zone, and is grey. */
export function zoneColour(name, strength) {
  if (name == null) return colour("wall");
  let hash = 0;
  for (const letter of name) hash = (hash * 31 + letter.codePointAt(0)) % 9973;
  return `oklch(${colour(`zone-${strength}`)} ${(hash * HUE_STEP_DEGREES) % 360})`;
}

export function onThemeChange(listener) {
  darkScheme.addEventListener("change", () => {
    known.clear();
    listener();
  });
}
