// The time that is in sight, across a width in pixels.

import type { Span } from "../data";
import { clamp } from "../dom";

/** In microseconds. */
const SHORTEST: number = 50;

export class Axis {
  constructor(
    private readonly whole: Span,
    readonly span: Span,
    readonly width: number,
  ) {}

  /** In microseconds. */
  get perPixel(): number {
    return (this.span[1] - this.span[0]) / this.width;
  }

  get isWhole(): boolean {
    return this.span[0] <= this.whole[0] && this.span[1] >= this.whole[1];
  }

  place(time: number): number {
    return (time - this.span[0]) / this.perPixel;
  }

  timeAt(x: number): number {
    return this.span[0] + x * this.perPixel;
  }

  /** The time between two places, in round numbers. */
  between(one: number, other: number): Span {
    const step: number = 10 ** clamp(Math.floor(Math.log10(this.perPixel)), 0, 3);
    const [from, to] = [Math.min(one, other), Math.max(one, other)].map(
      (x) => this.timeAt(x) / step,
    );
    return [
      Math.max(Math.floor(from) * step, this.whole[0]),
      Math.min(Math.ceil(to) * step, this.whole[1]),
    ];
  }

  /** Shows that time, as far as the profile has it. */
  showing([from, to]: Span): Axis {
    const length: number = Math.min(Math.max(to - from, SHORTEST), this.whole[1] - this.whole[0]);
    const start: number = clamp((from + to - length) / 2, this.whole[0], this.whole[1] - length);
    return new Axis(this.whole, [start, start + length], this.width);
  }

  /** Magnifies by `factor`, so that what was at `x` comes to `to`. */
  moved(factor: number, x: number, to: number = x): Axis {
    const perPixel: number = Math.max(this.perPixel / factor, SHORTEST / this.width);
    const start: number = this.timeAt(x) - to * perPixel;
    return this.showing([start, start + this.width * perPixel]);
  }
}
