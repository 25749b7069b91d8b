// Takes the samples within a view's time and state, by the rule of `report --time`.

import type { Data } from "./data";
import type { Samples } from "./samples";
import type { Tree } from "./tree";
import type { View } from "./view";

export class Cut {
  private readonly from: number;
  private readonly to: number;
  /** By state. */
  private readonly isKept: Uint8Array;

  constructor(
    private readonly data: Data,
    private readonly tree: Tree,
    private readonly samples: Samples,
    view: View,
  ) {
    [this.from, this.to] = view.time ?? [0, 2 * data.span[1]];
    this.isKept = Uint8Array.from(tree.states, (name) => Number(name.startsWith(view.state ?? "")));
  }

  /** Adds the chosen threads' weights to `byNode`, and every thread's to `byThread`. */
  addUp(isChosen: boolean[], byNode: Float64Array, byThread: Float64Array): void {
    const { samples } = this;
    const { summed, timed, leaves, leafOf, earlier } = samples;
    const byLeaf: Float64Array = new Float64Array(leaves.length);
    for (let thread = 0; thread < isChosen.length; thread++) {
      const share: number = Number(isChosen[thread]);
      for (const index of samples.summedOf[thread]) {
        const weight: number = this.ofSummed(index);
        byThread[thread] += weight;
        byNode[summed.nodes[index]] += share * weight;
      }
      const first: number = samples.firstReaching(thread, this.from);
      const end: number = samples.before(thread, this.to) + 1;
      // With no waits, all those samples are whole.
      if (this.isKept.length === 1) {
        byThread[thread] += earlier[end] - earlier[first];
        addWhole(leafOf, timed.weights, first, share * end, byLeaf);
        continue;
      }
      for (let index = first; index < end; index++) {
        const weight: number = this.ofTimed(index);
        byThread[thread] += weight;
        byLeaf[leafOf[index]] += share * weight;
      }
    }
    for (let leaf = 0; leaf < leaves.length; leaf++) {
      byNode[leaves[leaf]] += byLeaf[leaf];
    }
  }

  /** The node at which the thread has slept through all of the time, if it has. Its `weight` is that of the time. */
  asleepAt(thread: number, weight: number): number | undefined {
    const { samples, tree } = this;
    const [start, end] = this.data.span;
    const [first, last] = [
      samples.firstReaching(thread, this.from + 1),
      samples.before(thread, this.to),
    ];
    if (weight < 999 * (Math.min(this.to, end) - Math.max(this.from, start)) || last > first) {
      return undefined;
    }
    const summed: number[] = samples.summedOf[thread].filter((index) => this.ofSummed(index) > 0);
    const nodes: Set<number> = new Set(summed.map((index) => samples.summed.nodes[index]));
    const waits: number = summed.reduce(
      (sum, index) => sum + samples.counts[index],
      last + 1 - first,
    );
    const [node, other] = last === first ? nodes.add(samples.timed.nodes[first]) : nodes;
    // A wait for a lock or a disk is no idleness.
    const isIdle: boolean = /^blocked: (?!lock|disk)/.test(tree.states[tree.state[node]]);
    return isIdle && other === undefined && waits <= 1 ? node : undefined;
  }

  ofSummed(index: number): number {
    const { nodes, times, weights } = this.samples.summed;
    const edges: number[] = this.data.sliceEdges;
    const middle: number = (edges[times[index]] + edges[times[index] + 1]) / 2;
    const isWithin: boolean = middle >= this.from && middle < this.to;
    return isWithin ? this.isKept[this.tree.state[nodes[index]]] * weights[index] : 0;
  }

  ofTimed(index: number): number {
    const { nodes, times, weights } = this.samples.timed;
    const time: number = times[index];
    const weight: number = this.isKept[this.tree.state[nodes[index]]] * weights[index];
    if (!this.samples.isWait(index)) {
      return time >= this.from && time < this.to ? weight : 0;
    }
    const end: number = Math.min(weight, (this.to - time) * 1e3);
    return Math.max(end - Math.max((this.from - time) * 1e3, 0), 0);
  }
}

function addWhole(
  leaves: Int32Array,
  weights: Float64Array,
  first: number,
  end: number,
  sums: Float64Array,
): void {
  for (let index = first; index < end; index++) {
    sums[leaves[index]] += weights[index];
  }
}
