// The server's time, which is all that taps are stamped with.
//
// It is found by Cristian's algorithm, and carried on by performance.now(), which nobody can set.
// That stops while a phone sleeps, though. So where the phone's own clock parts from it, the phone
// has slept or its clock has been set, and only the server's next reply can say which.

/** The two clocks have parted once they differ by more than this. */
const LEAST_JUMP_MS = 1000;
/** A walker goes a quarter of a metre in this time, so taps are not corrected by less. */
const LEAST_CORRECTION_MS = 200;
/** A phone's crystal is within 100 parts per million, so an old round trip is trusted less. */
const DRIFT = 1e-4;

export class Clock {
  /** Called just after a jump. */
  onJump = () => {};
  /** Called with a time, and with what must be added to every stamp from then on. */
  onCorrection = () => {};
  #offset = 0;
  /** The reply that the offset is from: its error at most, and the first stamp that rests on it. */
  #best = null;
  #last = { steady: performance.now(), phone: Date.now() };
  #wasHidden = document.hidden;
  /** Since the last reply: the time of each, and the correction if it has been misjudged. */
  #jumps = [];
  #jumpedAt = -Infinity;

  constructor() {
    document.addEventListener("visibilitychange", () => {
      this.#wasHidden = true;
      this.now();
    });
  }

  /** Stamps from this time on may need a correction. Null if none may. */
  get unsureSince() {
    this.now();
    return this.#jumps[0]?.at ?? null;
  }

  now() {
    const before = this.#last;
    const [steady, phone] = [performance.now(), Date.now()];
    const gap = phone - before.phone - (steady - before.steady);
    const maySleep = this.#wasHidden;
    this.#last = { steady, phone };
    this.#wasHidden = document.hidden;
    if (Math.abs(gap) > LEAST_JUMP_MS && this.#best) {
      const slept = maySleep ? Math.max(0, gap) : 0;
      this.#offset += slept;
      this.#jumpedAt = steady;
      this.#jumps.push({ at: Math.round(steady + this.#offset), ifWrong: slept ? -slept : gap });
      this.onJump();
    }
    return Math.round(steady + this.#offset);
  }

  /** `sent` and `received` are by performance.now(), and the server read its clock between them. */
  take(serverMs, sent, received) {
    this.now();
    if (sent < this.#jumpedAt) return;
    const [best, jumps, doubt] = [this.#best, this.#jumps.splice(0), (received - sent) / 2];
    const correction = serverMs - (sent + received) / 2 - this.#offset;
    const oldDoubt = best && !jumps.length
      ? best.doubt + DRIFT * (received - best.received)
      : Infinity;
    const wasServerSet = Math.abs(correction) > doubt + oldDoubt;
    if (doubt > oldDoubt && !wasServerSet) return;
    const isMistaken = ({ ifWrong }) => Math.abs(ifWrong - correction) < LEAST_JUMP_MS + doubt;
    // The stamps at fault are those since a jump, or those that went by a slower reply.
    const since = (jumps.findLast(isMistaken) ?? jumps.at(-1))?.at ?? best?.since;
    const corrects = best && !wasServerSet && Math.abs(correction) > LEAST_CORRECTION_MS;
    this.#offset += correction;
    const first = Math.floor(corrects ? since + correction : received + this.#offset);
    this.#best = { doubt, received, since: first };
    if (corrects) this.onCorrection(since, Math.round(correction));
  }
}

export const clock = new Clock();
