// A thread's stacks in the order of their times.

import { fill, TEXT } from "../colours";
import type { Span } from "../data";
import { fitted } from "../dom";
import type { Scene } from "../scene";
import { NONE } from "../tree";
import type { Axis } from "./axis";

/** In pixels. */
export const LEVEL: number = 16;
const NARROWEST_NAMED: number = 28;
const NARROWEST_MARKED: number = 5;

/** The timers take their samples at uneven steps, so one stands for up to so many periods. */
const LONGEST_STEP: number = 5;
const DEEPEST: number = 500;

/** Samples in a row that have the same function at one depth. */
export interface Call {
  label: number;
  /** That of most of its pixels, and by how many it leads in the count so far. */
  state: number;
  lead: number;
  left: number;
  right: number;
  /** Its first and its last sample. */
  first: number;
  last: number;
}

export function depthOf({ tree, samples }: Scene, thread: number): number {
  let depth: number = 0;
  for (let index = samples.firstTimed[thread]; index < samples.firstTimed[thread + 1]; index++) {
    depth = Math.max(depth, tree.depth[samples.timed.nodes[index]]);
  }
  return Math.min(depth, DEEPEST);
}

export class Chart {
  private readonly levels: Call[][] = [];

  /** Each pixel shows one sample, so the work does not grow with their number. */
  constructor(
    private readonly scene: Scene,
    private readonly thread: number,
    private readonly axis: Axis,
  ) {
    const { tree, samples } = scene;
    let open: Call[] = [];
    for (let x = 0; x < axis.width; x++) {
      const index: number = samples.before(thread, axis.timeAt(x + 1));
      const path: number[] = [];
      if (index >= samples.firstTimed[thread] && this.endOf(index) >= axis.timeAt(x)) {
        for (
          let node = samples.timed.nodes[index];
          tree.depth[node] > 0;
          node = tree.parent[node]
        ) {
          path.push(tree.label[node]);
        }
      }
      const labels: number[] = path.reverse().slice(0, DEEPEST);
      const differing: number = open.findIndex(({ label }, depth) => label !== labels[depth]);
      open = differing === NONE ? open : open.slice(0, differing);
      const state: number = tree.state[samples.timed.nodes[index]];
      for (const call of open) {
        call.state = call.lead === 0 ? state : call.state;
        call.lead += call.state === state ? 1 : -1;
        [call.right, call.last] = [x + 1, index];
      }
      for (const label of labels.slice(open.length)) {
        const call: Call = {
          label,
          state,
          lead: 1,
          left: x,
          right: x + 1,
          first: index,
          last: index,
        };
        this.levels[open.length] ??= [];
        this.levels[open.length].push(call);
        open.push(call);
      }
    }
  }

  at(x: number, y: number): Call | undefined {
    return this.levels[Math.floor(y / LEVEL)]?.find(({ left, right }) => x >= left && x < right);
  }

  /** From its first sample to its last, or to the end of that wait. */
  timeOf({ first, last }: Call): Span {
    const { samples } = this.scene;
    return [samples.timed.times[first], Math.floor(samples.endOf(last)) + 1];
  }

  /** Draws the levels that fall within `height`. */
  draw(context: CanvasRenderingContext2D, top: number, height: number): void {
    const { tree } = this.scene;
    for (const [level, calls] of this.levels.entries()) {
      const y: number = top + level * LEVEL;
      for (const { label, state, left, right } of y > -LEVEL && y < height ? calls : []) {
        context.fillStyle = fill(this.scene, { label, state });
        context.fillRect(left, y, right - left - Number(right - left > 4), LEVEL - 1);
        if (right - left >= NARROWEST_NAMED) {
          context.fillStyle = TEXT;
          context.fillText(
            fitted(context, tree.labels[label].name, right - left - 6),
            left + 3,
            y + LEVEL / 2,
          );
        }
      }
    }
    this.markSamples(context, top);
  }

  private markSamples(context: CanvasRenderingContext2D, top: number): void {
    const { samples } = this.scene;
    const [before, last] = this.axis.span.map((time) => samples.before(this.thread, time));
    context.fillStyle = TEXT;
    for (
      let index = before + 1;
      index <= last && (last - before) * NARROWEST_MARKED < this.axis.width;
      index++
    ) {
      context.fillRect(Math.floor(this.axis.place(samples.timed.times[index])), top, 1, 3);
    }
  }

  private endOf(index: number): number {
    const { samples } = this.scene;
    const [gap, length] = [samples.gapAfter(this.thread, index), samples.lengthOf(index)];
    const reaches: boolean =
      !samples.isWait(index) && gap > 0 && (samples.runsInGaps || gap <= LONGEST_STEP * length);
    return samples.timed.times[index] + (reaches ? gap : length);
  }
}
