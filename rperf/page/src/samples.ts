// The samples of one series, in the orders in which they are looked up.

import type { Columns, Data, Series, Span } from "./data";
import type { Tree } from "./tree";

/** A CPU has up to eight timers, which take turns unevenly. So its samples are even only over so many periods. */
export const CYCLE: number = 8;

export interface Table {
  nodes: Int32Array;
  owners: Int32Array;
  times: Float64Array;
  weights: Float64Array;
}

export class Samples {
  /** Their times are slices. */
  readonly summed: Table;
  /** The number of waits in each of those. */
  readonly counts: Float64Array;
  /** By thread, and then by time. */
  readonly timed: Table;
  /** The nodes at which timed samples end, and each sample's index among them. Sums by those fit a CPU's cache. */
  readonly leaves: number[] = [];
  readonly leafOf: Int32Array;
  /** By timed sample, the weight of all before it. */
  readonly earlier: Float64Array;
  /** The weight of all. */
  readonly all: number;
  /** By thread, its first timed sample. The next thread's is its end. */
  readonly firstTimed: Int32Array;
  /** By thread, its summed samples. */
  readonly summedOf: number[][];
  /** By node, the node of its site if a wait ends there. */
  readonly sites: Map<number, number> = new Map();
  /** Whether the waits are all there, so that a thread has run in each gap between two. */
  readonly runsInGaps: boolean;
  /** By timed sample, the latest end of its thread's so far. */
  private readonly reach: Float64Array;
  /** By slice, whether it has samples and none with a time. */
  private readonly isSummed: Uint8Array;

  constructor(
    private readonly data: Data,
    tree: Tree,
    readonly series: Series,
  ) {
    this.summed = unpacked(series.summed, "nodes");
    this.counts = withRuns(new Float64Array(this.summed.nodes.length), series.counts);
    this.timed = unpacked(series.timed, "times");
    [this.leafOf, this.earlier] = [
      numbered(this.timed.nodes, tree.size, this.leaves),
      sumsBefore(this.timed.weights),
    ];
    this.all = this.summed.weights.reduce((sum, it) => sum + it, this.earlier[this.leafOf.length]);
    this.firstTimed = new Int32Array(data.threads.length + 1);
    for (let run = 0, runs = series.timed.owners; run < runs.length; run += 2) {
      this.firstTimed[data.owners[runs[run]].thread + 1] += runs[run + 1];
    }
    for (let thread = 0; thread < data.threads.length; thread++) {
      this.firstTimed[thread + 1] += this.firstTimed[thread];
    }
    this.summedOf = data.threads.map(() => []);
    this.isSummed = new Uint8Array(data.sliceEdges.length);
    for (let index = 0; index < this.summed.owners.length && !data.isDiff; index++) {
      this.summedOf[data.owners[this.summed.owners[index]].thread].push(index);
      this.isSummed[this.summed.times[index]] = 1;
    }
    for (let index = 0; index < this.timed.times.length && this.summed.times.length > 0; index++) {
      this.isSummed[this.sliceAt(this.timed.times[index])] = 0;
    }
    for (const [node, rise] of series.sites) {
      let site: number = node;
      for (let level = 0; level < rise; level++) {
        site = tree.parent[site];
      }
      this.sites.set(node, site);
    }
    let [gaps, running] = [0, 0];
    this.reach = series.sites.length > 0 ? this.timed.times.slice() : this.timed.times;
    for (let thread = 0; thread < data.threads.length && series.sites.length > 0; thread++) {
      for (let index = this.firstTimed[thread]; index < this.firstTimed[thread + 1]; index++) {
        const earlier: number = index > this.firstTimed[thread] ? this.reach[index - 1] : 0;
        this.reach[index] = Math.max(earlier, this.endOf(index));
        gaps += this.gapAfter(thread, index);
        running += this.isWait(index) ? 0 : this.lengthOf(index);
      }
    }
    this.runsInGaps = gaps > 0 && Math.abs(gaps - running) < running / 4;
  }

  isWait(index: number): boolean {
    return this.data.owners[this.timed.owners[index]].state > 0;
  }

  /** The time of a sample, or the end of a wait. */
  endOf(index: number): number {
    return this.timed.times[index] + (this.isWait(index) ? this.lengthOf(index) : 0);
  }

  /** The time until the thread's next sample or wait, unless that is too long for it to have run. */
  gapAfter(thread: number, index: number): number {
    const gap: number =
      index + 1 < this.firstTimed[thread + 1] ? this.timed.times[index + 1] - this.endOf(index) : 0;
    return gap > 0 && gap * 1e3 <= (CYCLE + 1) * this.series.period ? gap : 0;
  }

  get isTime(): boolean {
    return this.series.unit === "nanoseconds";
  }

  /** In microseconds. A sample of anything but time has none. */
  lengthOf(index: number): number {
    return this.isTime ? this.timed.weights[index] / 1e3 : 0;
  }

  /** The thread's last timed sample from before `time`. If it has none, one less than its first. */
  before(thread: number, time: number): number {
    const [first, end] = [this.firstTimed[thread], this.firstTimed[thread + 1]];
    return firstFrom(this.timed.times, time, first, end) - 1;
  }

  /** The thread's first timed sample that is at `time` or later, or is a wait that lasts until then. */
  firstReaching(thread: number, time: number): number {
    return firstFrom(this.reach, time, this.firstTimed[thread], this.firstTimed[thread + 1]);
  }

  /** Moves each end of a time to a slice's edge if samples cannot be told apart there, as `report --time` does. */
  snap([from, to]: Span): Span {
    const edges: number[] = this.data.sliceEdges;
    const middleOf = (slice: number): number => (edges[slice] + edges[slice + 1]) / 2;
    const [first, last] = [this.sliceAt(from), this.sliceAt(to - 1)];
    const within: Span = [
      edges[first + Number(middleOf(first) < from)],
      edges[last + Number(middleOf(last) < to)],
    ];
    const around: number = this.sliceAt((from + Math.min(to, edges[edges.length - 1])) / 2);
    const whole: Span = within[0] < within[1] ? within : [edges[around], edges[around + 1]];
    const isExact = (slice: number): boolean =>
      this.isSummed[slice] === 0 && this.timed.times.length > 0;
    const exact: Span = [isExact(first) ? from : whole[0], isExact(last) ? to : whole[1]];
    return exact[0] < exact[1] ? exact : whole;
  }

  private sliceAt(time: number): number {
    const edges: number[] = this.data.sliceEdges;
    return firstFrom(edges, time + 1, 1, edges.length - 1) - 1;
  }
}

/** The column `stepped` holds differences. */
function unpacked({ nodes, owners, times, weights }: Columns, stepped: keyof Table): Table {
  const table: Table = {
    nodes: new Int32Array(nodes),
    owners: withRuns(new Int32Array(nodes.length), owners),
    times: new Float64Array(times),
    weights: withRuns(new Float64Array(nodes.length), weights),
  };
  for (let index = 1, column = table[stepped]; index < column.length; index++) {
    column[index] += column[index - 1];
  }
  return table;
}

function withRuns<T extends Int32Array | Float64Array>(column: T, runs: number[]): T {
  for (let run = 0, index = 0; run < runs.length; index += runs[run + 1], run += 2) {
    column.fill(runs[run], index, index + runs[run + 1]);
  }
  return column;
}

function sumsBefore(values: Float64Array): Float64Array {
  const sums: Float64Array = new Float64Array(values.length + 1);
  for (let index = 0; index < values.length; index++) {
    sums[index + 1] = sums[index] + values[index];
  }
  return sums;
}

/** Adds each value to `distinct` when it is first met, and gives their indexes there. */
function numbered(values: Int32Array, most: number, distinct: number[]): Int32Array {
  const [numbers, indexes] = [new Int32Array(most), new Int32Array(values.length)];
  for (let at = 0; at < values.length; at++) {
    numbers[values[at]] ||= distinct.push(values[at]);
    indexes[at] = numbers[values[at]] - 1;
  }
  return indexes;
}

/** The first index from `low` up to `high` whose value is at least `least`. */
function firstFrom(sorted: ArrayLike<number>, least: number, low: number, high: number): number {
  let [first, end] = [low, high];
  while (first < end) {
    const middle: number = (first + end) >>> 1;
    if (sorted[middle] < least) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  return first;
}
