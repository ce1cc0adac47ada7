// Naming floors, and putting names in order.

/** Null for a position with no floor. */
export const floorKey = (building, level) => (level == null ? null : `${level}:${building ?? ""}`);

/** "A" is "Building A", and "North wing" speaks for itself. */
export const buildingName = (building) =>
  (building.length > 3 ? building : `Building ${building}`.trim());

export function floorName(building, level) {
  if (level == null) return "";
  return building ? `${buildingName(building)}, floor ${level}` : `Floor ${level}`;
}

/** Text that sorts as people count: cart-2 before cart-10. */
export const sortKey = (name) =>
  name.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(20, "0"));

export const compare = (one, other) => (one < other ? -1 : +(one > other));

export function inOrder(names) {
  const keyed = [...names].map((name) => [sortKey(name), name]);
  return keyed.sort(([one], [other]) => compare(one, other)).map(([, name]) => name);
}
