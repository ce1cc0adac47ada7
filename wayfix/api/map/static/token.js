// The token. It is kept for as long as the tab, and never stays in the address.

import { byId, setText } from "./dom.js";

const STORAGE_KEY = "wayfix.token";

let token = "";
let asking = null;

function keep(given) {
  token = given.replace(/[^!-~]/g, ""); // A header can hold no other characters.
  try {
    sessionStorage.setItem(STORAGE_KEY, token);
  } catch {
    // The browser blocks storage, so a reload will ask again.
  }
}

function stored() {
  try {
    return sessionStorage.getItem(STORAGE_KEY) ?? "";
  } catch {
    return "";
  }
}

export function takeTokenFromAddress() {
  const address = new URL(location);
  const fragment = new URLSearchParams(address.hash.slice(1));
  const given = fragment.get("token") ?? address.searchParams.get("token");
  keep(given ?? (token || stored()));
  fragment.delete("token");
  address.searchParams.delete("token");
  address.hash = fragment;
  history.replaceState(null, "", address);
}

export const authorization = () => (token ? { Authorization: `Bearer ${token}` } : {});

/** Resolves once another has been typed. */
export function askForToken(status) {
  const dialog = byId("sign-in");
  const purpose = dialog.dataset.purpose ?? "read";
  const why = status === 401 ? "That token is not known." : `That token may not ${purpose}.`;
  asking ??= new Promise((resolve) => {
    setText(byId("refusal"), token ? why : "");
    dialog.onclose = () => {
      keep(byId("token").value);
      byId("token").value = "";
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}
