// Requests to the survey's routes. Each says whether the server is there, and what time it is.

import { Refusal, request } from "../../map/static/client.js";
import { setServerNow } from "../../map/static/times.js";
import { clock } from "./clock.js";

/** For a request that is repeated anyway: on failing WiFi, a new one gets through sooner. */
export const POLL_TIMEOUT_MS = 8000;
const LOST = "The server cannot be reached.";

export const connection = { isLost: false };

export const sitePath = (site, rest) => `v1/sites/${encodeURIComponent(site)}/${rest}`;

/** Whether the same request would fail again, however often it was sent. */
export const isFinal = (error) =>
  error instanceof Refusal && error.status < 500 && ![408, 429].includes(error.status);

/** Sends `json` or a `body`. An error's message is a sentence for the user. */
export async function call(method, path, { json, ...options } = {}) {
  if (json) {
    options.body = JSON.stringify(json);
    options.headers = { "Content-Type": "application/json" };
  }
  const sent = performance.now();
  try {
    const reply = await request(path, { method, ...options });
    const received = performance.now();
    const answer = JSON.parse((await reply.text()) || "{}");
    connection.isLost = false;
    if (answer.now_ms) {
      clock.take(answer.now_ms, sent, received);
      setServerNow(clock.now());
    }
    return answer;
  } catch (error) {
    connection.isLost = !(error instanceof Refusal);
    if (connection.isLost) throw new Error(LOST, { cause: error });
    throw new Refusal(error.status, sentence(error.message));
  }
}

export const sentence = (text) =>
  text.charAt(0).toUpperCase() + text.slice(1) + (/(^|[.?!])$/.test(text) ? "" : ".");

/** The sites, and the devices heard lately whose ids contain `q`, this site's first. */
export const getOverview = (q, site) =>
  call("GET", "v1/survey", { parameters: { q: q || null, site }, timeoutMs: POLL_TIMEOUT_MS });

/** Keeps the last answer to a question that is asked again from time to time. */
export class Poll {
  answer = null;
  failure = null;
  #askedAt = -Infinity;
  #turn = 0;
  #isAsking = false;

  constructor(ask, onAnswer) {
    Object.assign(this, { ask, onAnswer });
  }

  /** Asks if it has not for so long. */
  every(ms) {
    if (!this.#isAsking && performance.now() - this.#askedAt >= ms) this.refresh();
  }

  /** Asks now. The answer to any earlier question is dropped. */
  async refresh(ask = this.ask) {
    const turn = ++this.#turn;
    this.#isAsking = true;
    const outcome = await ask().then((answer) => ({ answer }), (failure) => ({ failure }));
    if (turn !== this.#turn) return;
    Object.assign(this, { failure: null }, outcome);
    this.#isAsking = false;
    this.#askedAt = performance.now();
    this.onAnswer();
  }
}
