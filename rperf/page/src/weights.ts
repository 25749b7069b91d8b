// The weights of the samples that a view lets through, added up in each way that the page shows.

import type { Data, Series } from "./data";
import { NONE, type Tree } from "./tree";
import type { View } from "./view";

export class Weights {
  /** By node. */
  readonly own: Float64Array;
  readonly total: Float64Array;
  /** By label. A symbol's own weight has that of what is inlined in it. */
  readonly ownByLabel: Float64Array;
  readonly totalByLabel: Float64Array;
  /** Of the chosen threads at all times, and of all threads in the chosen time. */
  readonly bySlice: Float64Array;
  readonly byThread: Float64Array;
  /** That of all samples, chosen or not. */
  readonly all: number = 0;

  constructor(
    private readonly tree: Tree,
    data: Data,
    series: Series,
    view: View,
  ) {
    this.own = new Float64Array(tree.size);
    this.ownByLabel = new Float64Array(tree.labels.length);
    this.bySlice = new Float64Array(Math.max(data.sliceEdges.length - 1, 0));
    this.byThread = new Float64Array(data.threads.length);
    const isLeftOut: boolean[] = data.threads.map(
      ({ pid, tid }) => (view.pid ?? pid) !== pid || (view.tid ?? tid) !== tid,
    );
    const [from, to] = view.time ?? [-Infinity, Infinity];
    const isOutside: boolean[] = data.sliceEdges.slice(1).map((end, slice) => {
      const middle: number = (data.sliceEdges[slice] + end) / 2;
      return middle < from || middle >= to;
    });
    let node: number = 0;
    for (const [index, weight] of series.weights.entries()) {
      const [thread, slice] = [series.threads[index], series.slices[index]];
      node += series.nodeSteps[index];
      this.all += weight;
      this.bySlice[slice] += isLeftOut[thread] ? 0 : weight;
      this.byThread[thread] += isOutside[slice] ? 0 : weight;
      if (!isLeftOut[thread] && !isOutside[slice]) {
        this.own[node] += weight;
        this.ownByLabel[tree.label[tree.symbol[node]]] += weight;
      }
    }
    this.total = tree.totals(this.own);
    this.totalByLabel = tree.sumOnce(this.total, (node) => tree.label[node]);
  }

  /** What 100% is. */
  get whole(): number {
    return this.total[0];
  }

  /** That of the stacks which have any of the labels. */
  matching(isMatch: boolean[]): number {
    return this.tree.sumOnce(this.total, (node) => (isMatch[this.tree.label[node]] ? 0 : NONE))[0];
  }

  callers(label: number): Float64Array {
    const tree: Tree = this.tree;
    return tree.sumOnce(this.total, (at) => (tree.label[at] === label ? tree.caller(at) : NONE));
  }

  callees(label: number): Float64Array {
    const tree: Tree = this.tree;
    return tree.sumOnce(this.total, (at) => (tree.caller(at) === label ? tree.label[at] : NONE));
  }
}
