// Changing the page. Names reach it only as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** Leaves equal text alone, so that a selection lasts and a screen reader does not repeat it. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Keeps a child for each entry's key, so that an update takes none from under a finger. */
export function fill(parent, entries, make, update) {
  const keys = new Set(entries.map((entry) => entry.key));
  const kept = new Map();
  for (const child of [...parent.children]) {
    if (keys.has(child.key)) kept.set(child.key, child);
    else child.remove();
  }
  const focused = document.activeElement;
  let next = parent.firstElementChild;
  for (const entry of entries) {
    const child = kept.get(entry.key) ?? Object.assign(make(), { key: entry.key });
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
    update(child, entry);
  }
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}

/** Options are pairs of a value and its text. */
export function fillSelect(select, options, chosen) {
  select.hidden = options.length < 2;
  const entries = options.map(([key, text]) => ({ key, text }));
  fill(select, entries, () => new Option(), (option, { key, text }) => {
    if (option.getAttribute("value") !== key) option.value = key;
    setText(option, text);
  });
  // Setting it again would move the highlight in a list that is open.
  if (select.shown !== chosen) select.value = select.shown = chosen;
}
