// The weights of the samples that a view lets through, added up in each way that the page shows.

import { Cut } from "./cut";
import type { Data } from "./data";
import type { Samples, Table } from "./samples";
import { NONE, type Tree } from "./tree";
import type { View } from "./view";

/** By thread, whether the view lets it through. */
export function chosenThreads(data: Data, view: View): boolean[] {
  return data.threads.map(({ process, tid }) => {
    const { pid, services } = data.processes[process];
    const isOfService: boolean = !view.service || (services?.includes(view.service) ?? false);
    return isOfService && (view.pid ?? pid) === pid && (view.tid ?? tid) === tid;
  });
}

export class Weights {
  /** By node. */
  readonly own: Float64Array;
  readonly total: Float64Array;
  /** By row. A site's own weight is that of its wait. */
  readonly ownByRow: Float64Array;
  readonly totalByRow: Float64Array;
  /** The rows of the inlined functions that are sites. */
  readonly inlinedSites: Set<number> = new Set();
  /** Of all threads in the chosen time and state. */
  readonly byThread: Float64Array;
  /** The node and the weight of each thread that never woke. As in `report`, they have no rows by default. */
  readonly sleepers: [number, number][];
  private readonly cut: Cut;
  private readonly isChosen: boolean[];

  constructor(
    private readonly tree: Tree,
    private readonly data: Data,
    private readonly samples: Samples,
    view: View,
  ) {
    this.own = new Float64Array(tree.size);
    this.byThread = new Float64Array(data.threads.length);
    const own: Float64Array = this.own;
    this.cut = new Cut(data, tree, samples, view);
    this.isChosen = chosenThreads(data, view);
    this.cut.addUp(this.isChosen, own, this.byThread);
    // A side of a diff has neither threads nor times.
    for (const [index, node] of data.isDiff ? samples.summed.nodes.entries() : []) {
      own[node] += samples.summed.weights[index];
    }
    this.total = tree.totals(own);

    const atSites: Float64Array = samples.sites.size > 0 ? own.slice() : own;
    this.sleepers = samples.sites.size > 0 ? this.findSleepers() : [];
    for (const [node, weight] of view.withSleepers ? [] : this.sleepers) {
      atSites[node] = atSites[node] - weight < 1 ? 0 : atSites[node] - weight;
    }
    const listed: Float64Array = atSites === own ? own : atSites.slice();
    for (const [node, site] of samples.sites) {
      atSites[node] -= listed[node];
      atSites[site] += listed[node];
      if (tree.symbol[site] !== site) {
        this.inlinedSites.add(tree.row(site));
      }
    }
    this.ownByRow = rowsOf(tree, atSites, this.inlinedSites);
    const totals: Float64Array = atSites === own ? this.total : tree.totals(atSites);
    this.totalByRow = tree.sumOnce(totals, (node) => tree.row(node), tree.rows);
  }

  private findSleepers(): [number, number][] {
    const present: [number, number][] = [...this.byThread.entries()].filter(
      ([thread, weight]) => weight > 0 && this.isChosen[thread],
    );
    const sleepers: [number, number][] = present.flatMap(([thread, weight]): [number, number][] => {
      const node: number | undefined = this.cut.asleepAt(thread, weight);
      return node === undefined ? [] : [[node, weight]];
    });
    // If all slept, that is the answer.
    return sleepers.length < present.length ? sleepers : [];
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
    const isCall = (at: number): boolean =>
      tree.symbol[at] === at &&
      (tree.caller(at) === label || tree.label[tree.parent[at]] === label);
    return tree.sumOnce(this.total, (at) => (isCall(at) ? tree.label[at] : NONE));
  }

  /** By waker, the weight of the waits whose stacks have the label. */
  wakers(label: number): Map<string, number> {
    const { tree, data } = this;
    const sums: Map<string, number> = new Map();
    if (data.owners.some(({ waker }) => waker !== undefined)) {
      const isBelow: Uint8Array = new Uint8Array(tree.size);
      for (let node = 1; node < tree.size; node++) {
        isBelow[node] = Number(tree.label[node] === label) | isBelow[tree.parent[node]];
      }
      const add = ({ nodes, owners }: Table, weightOf: (index: number) => number): void => {
        for (let index = 0; index < nodes.length; index++) {
          const { thread, waker } = data.owners[owners[index]];
          const weight: number =
            isBelow[nodes[index]] && this.isChosen[thread] ? weightOf(index) : 0;
          if (waker !== undefined && weight > 0) {
            sums.set(waker, (sums.get(waker) ?? 0) + weight);
          }
        }
      };
      add(this.samples.summed, (index) => this.cut.ofSummed(index));
      add(this.samples.timed, (index) => this.cut.ofTimed(index));
    }
    return sums;
  }
}

/** By row, the nodes' own weights. A symbol also gets that of what is inlined in it, unless that is a site. */
function rowsOf(tree: Tree, own: Float64Array, inlinedSites: Set<number>): Float64Array {
  const sums: Float64Array = new Float64Array(tree.rows);
  for (let node = 0; node < own.length; node++) {
    if (own[node] > 0) {
      const row: number = tree.row(node);
      sums[row] += own[node];
      if (tree.symbol[node] !== node && !inlinedSites.has(row)) {
        sums[tree.row(tree.symbol[node])] += own[node];
      }
    }
  }
  return sums;
}
