// What some threads were doing in each pixel's time, and the bars that show it.

import { clamp, themed } from "../dom";
import { CYCLE } from "../samples";
import type { Scene } from "../scene";
import type { Axis } from "./axis";

/** From the bottom up: each band's colour in the style sheet, and its name. */
const BANDS: [string, string][] = [
  ["running", "running"],
  ["runnable", "runnable"],
  ["blocked", "blocked: lock, disk"],
  ["asleep", "sleep"],
  ["idle", "other waits"],
];

function bandOf(state: string): number {
  if (state.startsWith("blocked")) {
    return /lock$|disk$/.test(state) ? 2 : state.endsWith("sleep") ? 3 : 4;
  }
  return Number(state === "runnable");
}

export function legend({ tree }: Scene): [string, string][] {
  const used: number[] = tree.states
    .filter((state) => state !== "" && state !== "blocked")
    .map(bandOf);
  return BANDS.filter((_, band) => used.includes(band)).map(([colour, name]) => [
    name,
    themed(colour),
  ]);
}

/** The weight per microsecond of one busy thread. */
export const BUSY: number = 1e3;

export class Load {
  /** For each band and pixel, the weight per microsecond, or of memory all that is held by then. */
  private readonly bands: Float64Array[];
  /** The most that the first band has in any pixel, or else that any band has. */
  readonly peak: number;
  /** Whether that is the first band, and there are others. */
  readonly isCutOff: boolean;

  constructor({ data, tree, samples }: Scene, threads: number[], axis: Axis) {
    const { width, perPixel, span } = axis;
    const { timed, summed } = samples;
    // By itself, a sample of a clock would show the timers' unevenness as load.
    const spread: number = samples.isTime ? (CYCLE * samples.series.period) / 1e3 : 0;
    const bands: number[] = tree.states.map(bandOf);
    // Each pixel's difference from the one before, so that a long wait costs no more than a short one.
    this.bands = BANDS.map(() => new Float64Array(width + 2));
    const add = (node: number, time: number, length: number, weight: number): void => {
      const start: number = (time - span[0]) / perPixel;
      const pixels: number = Math.max(length / perPixel, 1e-3);
      if (samples.series.isLevel) {
        step(this.bands[0], clamp(start + pixels / 2, 0, width), weight);
      } else if (start < width && start + pixels > 0) {
        const steps: Float64Array = this.bands[bands[tree.state[node]]];
        step(steps, Math.max(start, 0), weight / pixels / perPixel);
        step(steps, Math.min(start + pixels, width), -weight / pixels / perPixel);
      }
    };
    for (const thread of threads) {
      const first: number = samples.firstReaching(
        thread,
        samples.series.isLevel ? 0 : span[0] - 2 * spread,
      );
      for (
        let index = first, last = samples.before(thread, span[1] + spread);
        index <= last;
        index++
      ) {
        if (samples.isWait(index)) {
          add(
            timed.nodes[index],
            timed.times[index],
            samples.lengthOf(index),
            timed.weights[index],
          );
        } else if (!samples.runsInGaps) {
          add(timed.nodes[index], timed.times[index] - spread / 2, spread, timed.weights[index]);
        }
        if (samples.runsInGaps) {
          const gap: number = samples.gapAfter(thread, index);
          add(0, samples.endOf(index), gap, gap * 1e3);
        }
      }
      for (const index of samples.summedOf[thread]) {
        const slice: number = summed.times[index];
        const start: number = data.sliceEdges[slice];
        add(summed.nodes[index], start, data.sliceEdges[slice + 1] - start, summed.weights[index]);
      }
    }
    const peaks: number[] = this.bands.map((band) => {
      let peak: number = 0;
      for (let x = 0; x < width; x++) {
        band[x] += band[x - 1] ?? 0;
        peak = Math.max(peak, band[x]);
      }
      return peak;
    });
    const peak: number = peaks.find((peak) => peak > 0) ?? 0;
    this.isCutOff = peaks[0] > 0 && peaks.some((other, band) => band > 0 && other > 0);
    // More than that is the samples' noise.
    const most: number = Math.min(threads.length, (peaks[0] > 0 && data.cpus) || Infinity);
    this.peak = samples.isTime ? Math.min(peak, BUSY * most) : peak;
  }

  /** A bar is full at `full`. What is above that is cut off, so that idle threads hide no work. */
  draw(context: CanvasRenderingContext2D, top: number, height: number, full: number): void {
    const filled: Float64Array = new Float64Array(this.bands[0].length - 2);
    for (const [index, band] of this.bands.entries()) {
      context.fillStyle = themed(BANDS[index][0]);
      for (let x = 0; x < filled.length; x++) {
        // The sums of differences leave a little where there is nothing.
        if (band[x] > this.peak * 1e-7) {
          const part: number = Math.min(Math.max((height * band[x]) / full, 1), height - filled[x]);
          filled[x] += part;
          context.fillRect(x, top + height - filled[x], 1, part);
        }
      }
    }
  }
}

function step(steps: Float64Array, at: number, by: number): void {
  const pixel: number = Math.floor(at);
  steps[pixel] += by * (pixel + 1 - at);
  steps[pixel + 1] += by * (at - pixel);
}
