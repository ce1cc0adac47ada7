// What the browser keeps across reloads. It may be blocked or full.

const PREFIX = "wayfix.survey.";

export function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + key));
  } catch {
    return null;
  }
}

/** Null removes it. Returns whether it worked. */
export function store(key, value) {
  try {
    if (value === null) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export function storedUnder(start) {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + start));
    return keys.map((key) => stored(key.slice(PREFIX.length))).filter(Boolean);
  } catch {
    return [];
  }
}
