// The lists in the panel. A row is a button with a mark, a name, a note and a value.

import { element, fill, setText } from "./dom.js";

/** Rows that a list shows at first, and adds for each "Show more": few enough to update at once. */
const PAGE_ROWS = 100;

function makeRow() {
  const text = element("span", "text", element("span", "name"), element("span", "note"));
  const parts = [element("i"), text, element("span", "bar"), element("span", "value")];
  return element("li", "", element("button", "", ...parts));
}

function updateRow({ firstChild: button }, row) {
  const [mark, text, bar, value] = button.children;
  button.className = row.kind ?? "";
  button.disabled = !row.act;
  button.onclick = row.act;
  button.ariaPressed = row.isPressed ?? null;
  button.style.setProperty("--colour", row.colour ?? "");
  mark.className = row.mark ?? "swatch";
  bar.hidden = row.share === undefined;
  if (!bar.hidden) bar.style.setProperty("--share", `${100 * row.share}%`);
  setText(text.firstChild, row.name);
  setText(text.lastChild, row.note ?? "");
  setText(value, row.value);
}

export const showRows = (list, rows) => fill(list, rows, makeRow, updateRow);

/** How much of a long list is shown. */
export class Paging {
  #rows = PAGE_ROWS;
  #subject;

  constructor(button, onChange) {
    this.button = button;
    button.onclick = () => {
      this.#rows += PAGE_ROWS;
      onChange();
    };
  }

  /** It starts again from one page when the list's subject changes. */
  shown(items, subject) {
    if (subject !== this.#subject) [this.#subject, this.#rows] = [subject, PAGE_ROWS];
    const left = items.length - this.#rows;
    this.button.hidden = left <= 0;
    if (left > 0) setText(this.button, `Show more (${left.toLocaleString("en")} left)`);
    return items.slice(0, this.#rows);
  }
}
