// Requests to the API.

import { askForToken, authorization } from "./token.js";

/** For a whole reply. The largest lists every device of a site: 1 MB for 50,000. */
const TIMEOUT_MS = 30_000;

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** Throws a Refusal if the server answers with an error, and another error if it is away. */
export async function request(path, { parameters = {}, timeoutMs = TIMEOUT_MS, ...options } = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, one]) => one != null));
  for (;;) {
    const signal = AbortSignal.timeout(timeoutMs);
    const headers = { ...options.headers, ...authorization() };
    const reply = await fetch(`${path}?${query}`, { ...options, headers, signal });
    if (reply.ok) return reply;
    const { detail = `status ${reply.status}` } = await reply.json().catch(() => ({}));
    const lacksScope = reply.status === 403 && detail.includes("scope");
    if (reply.status !== 401 && !lacksScope) throw new Refusal(reply.status, detail);
    await askForToken(reply.status);
  }
}

export const get = (path, parameters) => request(path, { parameters });
export const getJson = async (path, parameters) => (await get(path, parameters)).json();
