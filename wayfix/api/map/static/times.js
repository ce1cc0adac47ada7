// The server's clock, and times in words. Times are milliseconds since 1970.

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;
/** A scan that is dated further ahead than this comes from a wrong clock, not from delay. */
const CLOCK_TOLERANCE_MS = MINUTE_MS;

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DATE = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });
const WEEKDAY = new Intl.DateTimeFormat("en", { weekday: "long" });

// The browser's own clock may be wrong, so it only measures the time since the last reply.
let offsetMs = 0;
export const serverNow = () => Date.now() + offsetMs;
export function setServerNow(time) {
  offsetMs = time - Date.now();
}

export function duration(ms) {
  const minutes = Math.floor(ms / MINUTE_MS);
  const hours = Math.floor(ms / HOUR_MS);
  if (ms < MINUTE_MS) return `${Math.max(0, Math.floor(ms / 1000))} s`;
  if (ms < HOUR_MS) return `${minutes} min`;
  if (ms >= 2 * DAY_MS) return `${Math.floor(ms / DAY_MS)} days`;
  return minutes % 60 ? `${hours} h ${minutes % 60} min` : `${hours} h`;
}

export function ago(time) {
  const age = serverNow() - time;
  return age < -CLOCK_TOLERANCE_MS ? `dated ${duration(-age)} ahead` : `${duration(age)} ago`;
}

/** The midnight that starts a time's day in the browser's time zone, or one some days later. */
export function midnight(time, daysLater = 0) {
  const date = new Date(time);
  return +new Date(date.getFullYear(), date.getMonth(), date.getDate() + daysLater);
}

export const timeOfDay = (time) => CLOCK.format(time);

/** It has its date too, unless it is on the given day. */
export function moment(time, day = midnight(serverNow())) {
  return midnight(time) === day ? timeOfDay(time) : `${DATE.format(time)}, ${timeOfDay(time)}`;
}

export function dayName(day) {
  if (day === midnight(serverNow())) return "Today";
  return day === midnight(serverNow(), -1) ? "Yesterday" : WEEKDAY.format(day);
}

export function isoDate(day) {
  return new Date(day - new Date(day).getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 10);
}

/** Null for text that is no date. */
export function parseDate(text) {
  return (/^\d{4}-\d\d-\d\d$/.test(text) && Date.parse(`${text}T00:00`)) || null;
}
