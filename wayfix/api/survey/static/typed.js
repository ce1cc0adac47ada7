// Reading what the user has typed, and answering in its units. An error says what to type instead.

const METRES_PER_FOOT = 0.3048;

/** As the server does, so that names that look alike are one. */
export const tidyName = (text) => text.normalize("NFC").trim().replace(/\s+/g, " ");

export function readName(text) {
  if (!tidyName(text)) throw new Error("Type a name.");
  return tidyName(text);
}

/** A decimal comma will do. */
export function readNumber(text) {
  const plain = text.trim().replace("−", "-").replace(",", ".");
  if (!/^[-+]?(\d+\.?\d*|\.\d+)$/.test(plain)) throw new Error("Type a number, such as 12.5.");
  return Number(plain);
}

/** In metres. */
export function readDistance(text, unit) {
  if (readNumber(text) <= 0) throw new Error("The distance must be more than 0.");
  return readNumber(text) * (unit === "feet" ? METRES_PER_FOOT : 1);
}

export const lengthUnit = ({ choices }) =>
  (choices.unit === "feet" ? { name: "ft", metres: METRES_PER_FOOT } : { name: "m", metres: 1 });

export function lengthInWords(state, metres) {
  const unit = lengthUnit(state);
  return `${(metres / unit.metres).toFixed(1)} ${unit.name}`;
}

/** Rounded down, so that only all of them is 100%. */
export const percent = (share) => `${Math.floor(100 * share + 1e-9)}%`;

export function sizeInWords(state, [left, bottom, right, top]) {
  const unit = lengthUnit(state);
  const side = (corner) => state.site.metresBetween([left, bottom], corner) / unit.metres;
  const sides = [[right, bottom], [left, top]].map((corner) => +side(corner).toPrecision(3));
  return `${sides.join(" × ")} ${unit.name}`;
}

const DEGREES = String.raw`([-+]?\d+(?:[.,]\d+)?)\s*°?\s*`;
const LAT_LON = new RegExp(String.raw`^\(?${DEGREES}([NS])?[\s,;]+${DEGREES}([EW])?\)?$`);

/** As maps copy it: "51.5007, -0.1246", "51,5007 -0,1246" or "51.5007° N, 0.1246° W". */
export function readLatLon(text) {
  const plain = text.trim().toUpperCase().replaceAll("−", "-");
  const [, north = NaN, pole, east = NaN, side] = plain.match(LAT_LON) ?? [];
  const signed = (degrees, isNegative) => (isNegative ? -1 : 1) * `${degrees}`.replace(",", ".");
  const [lat, lon] = [signed(north, pole === "S"), signed(east, side === "W")];
  if (!(Math.abs(lat) < 90 && Math.abs(lon) <= 180)) {
    throw new Error("Give a latitude and then a longitude, such as 51.50072, -0.12462.");
  }
  return { lat, lon };
}
