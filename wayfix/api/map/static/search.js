// Which devices a list holds.

export const GROUPS = new Map([
  ["all", { name: "Devices", has: () => true }],
  ["silent", { name: "Silent", has: (device) => device.isSilent }],
  ["no-fix", { name: "No fix", has: (device) => device.hasNoFix }],
]);

/** The best first: the very name, then a name's start, any part of one, and its zone's name. */
export function searchDevices(devices, query, zoneNames) {
  const wanted = query.toLowerCase();
  const zones = new Set(searchZones(zoneNames, query));
  const [exact, equal, starting, holding, inZone] = [[], [], [], [], []];
  for (const device of devices.all) {
    const at = device.lowerId.indexOf(wanted);
    if (device.id === query) exact.push(device);
    else if (device.lowerId === wanted) equal.push(device);
    else if (at === 0) starting.push(device);
    else if (at > 0) holding.push(device);
    else if (zones.has(device.zone)) inZone.push(device);
  }
  return exact.concat(equal, starting, holding, inZone);
}

/** A zone's whole name finds that zone alone, so that "Ward 1" does not count "Ward 12". */
export function searchZones(names, query) {
  const wanted = query.toLowerCase();
  const equal = names.filter((name) => name.toLowerCase() === wanted);
  return equal.length ? equal : names.filter((name) => name.toLowerCase().includes(wanted));
}
