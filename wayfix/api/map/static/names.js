// Naming floors, and putting names in order and in groups.

/** Null for a position with no floor. */
export const floorKey = (building, level) => (level == null ? null : `${level}:${building ?? ""}`);

/** "A" is "Building A", and "North wing" speaks for itself. */
export const buildingName = (building) =>
  (building.length > 3 ? building : `Building ${building}`.trim());

export function floorName(building, level) {
  if (level == null) return building ? buildingName(building) : "";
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

/** By building, and then from the lowest up. A place with no floor comes last. */
export const compareFloors = (one, other) =>
  compare(sortKey(one.building), sortKey(other.building))
  || compare(one.level ?? Infinity, other.level ?? Infinity);

/** To the list that a map has for a key. */
export function addTo(lists, key, item) {
  if (!lists.has(key)) lists.set(key, []);
  lists.get(key).push(item);
}
