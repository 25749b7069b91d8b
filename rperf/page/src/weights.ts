// The weights of the samples that a view lets through, added up in each way that the page shows.

import type { Data } from "./data";
import type { Samples } from "./samples";
import { NONE, type Tree } from "./tree";
import type { View } from "./view";

/** By thread, whether the view lets it through. */
export function chosenThreads(data: Data, view: View): boolean[] {
  return data.threads.map(({ process, tid }) => {
    const pid: number = data.processes[process].pid;
    return (view.pid ?? pid) === pid && (view.tid ?? tid) === tid;
  });
}

export class Weights {
  /** By node. */
  readonly own: Float64Array;
  readonly total: Float64Array;
  /** By row. A symbol's own weight has that of what is inlined in it, and a site's that of its wait. */
  readonly ownByRow: Float64Array;
  readonly totalByRow: Float64Array;
  /** The rows of the inlined functions that are sites. */
  readonly inlinedSites: Set<number> = new Set();
  /** Of all threads in the chosen time and state. */
  readonly byThread: Float64Array;
  /** That of all samples, chosen or not. */
  readonly all: number = 0;

  constructor(
    private readonly tree: Tree,
    private readonly data: Data,
    private readonly samples: Samples,
    private readonly view: View,
  ) {
    this.own = new Float64Array(tree.size);
    this.byThread = new Float64Array(data.threads.length);
    const [own, byOwner] = [this.own, new Float64Array(Math.max(data.owners.length, 1))];
    const isChosen: Uint8Array = this.chosenOwners();
    this.all = this.each((node, owner, weight) => {
      byOwner[owner] += weight;
      own[node] += isChosen[owner] * weight;
    });
    for (const [owner, { thread }] of data.owners.entries()) {
      this.byThread[thread] += byOwner[owner];
    }
    this.total = tree.totals(own);

    const atSites: Float64Array = samples.sites.size > 0 ? own.slice() : own;
    for (const [node, site] of samples.sites) {
      atSites[node] -= own[node];
      atSites[site] += own[node];
      if (tree.symbol[site] !== site) {
        this.inlinedSites.add(tree.row(site));
      }
    }
    this.ownByRow = new Float64Array(tree.rows);
    for (let node = 0; node < tree.size; node++) {
      if (atSites[node] > 0) {
        const [row, symbol] = [tree.row(node), tree.symbol[node]];
        this.ownByRow[row] += atSites[node];
        if (symbol !== node && !this.inlinedSites.has(row)) {
          this.ownByRow[tree.row(symbol)] += atSites[node];
        }
      }
    }
    const totals: Float64Array = atSites === own ? this.total : tree.totals(atSites);
    this.totalByRow = tree.sumOnce(totals, (node) => tree.row(node), tree.rows);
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
      const [isBelow, isChosen] = [new Uint8Array(tree.size), this.chosenOwners()];
      for (let node = 1; node < tree.size; node++) {
        isBelow[node] = Number(tree.label[node] === label) | isBelow[tree.parent[node]];
      }
      this.each((node, owner, weight) => {
        const waker: string | undefined = data.owners[owner].waker;
        if (waker !== undefined && isBelow[node] === 1 && isChosen[owner] === 1) {
          sums.set(waker, (sums.get(waker) ?? 0) + weight);
        }
      });
    }
    return sums;
  }

  private chosenOwners(): Uint8Array {
    const isChosen: boolean[] = chosenThreads(this.data, this.view);
    return this.data.isDiff
      ? Uint8Array.of(1)
      : Uint8Array.from(this.data.owners, ({ thread }) => Number(isChosen[thread]));
  }

  /** Gives `add` what is in the view's time and state, as `report --time` cuts it. Returns the weight of all. */
  private each(add: (node: number, owner: number, weight: number) => void): number {
    const { tree, data, view } = this;
    const { summed, timed } = this.samples;
    const [from, to] = view.time ?? [-Infinity, Infinity];
    const isInState: boolean[] = tree.states.map((name) => name.startsWith(view.state ?? ""));
    const isWait: boolean[] = data.owners.map(({ state }) => state > 0);
    let all: number = 0;
    for (let index = 0; index < summed.nodes.length; index++) {
      const [node, slice] = [summed.nodes[index], summed.times[index]];
      const middle: number = (data.sliceEdges[slice] + data.sliceEdges[slice + 1]) / 2;
      all += summed.weights[index];
      if (isInState[tree.state[node]] && (!view.time || (middle >= from && middle < to))) {
        add(node, summed.owners[index], summed.weights[index]);
      }
    }
    const { nodes, owners, times, weights } = timed;
    for (let index = 0; index < nodes.length; index++) {
      const time: number = times[index];
      let weight: number = weights[index];
      all += weight;
      if (isWait[owners[index]]) {
        weight = Math.min(weight, (to - time) * 1e3) - Math.max((from - time) * 1e3, 0);
      } else if (time < from || time >= to) {
        continue;
      }
      if (weight > 0 && isInState[tree.state[nodes[index]]]) {
        add(nodes[index], owners[index], weight);
      }
    }
    return all;
  }
}
