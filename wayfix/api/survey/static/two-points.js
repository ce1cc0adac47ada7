// Two points on a plan, A and B, which can be adjusted.

export class TwoPoints {
  usesStage = true;
  points = [];

  constructor(state) {
    this.state = state;
  }

  get areSet() {
    return this.points.length === 2;
  }

  /** Once there are two, a tap moves the nearer. */
  tap(point) {
    const [toFirst, toSecond] = this.points.map((one) => this.state.site.metresBetween(one, point));
    this.points[this.areSet ? +(toSecond < toFirst) : this.points.length] = point;
  }

  marks() {
    const { points } = this;
    return { outline: points, pins: points.map((point, at) => ({ point, text: "AB"[at] })) };
  }
}
