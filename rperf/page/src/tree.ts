// All stacks as one tree. A node is a number, and its descendants are the numbers right after it.

import { type Data, isSymbol, type Label } from "./data";

/** Stands for no node, or no label. */
export const NONE: number = -1;

export class Tree {
  readonly labels: Label[];
  readonly size: number;
  readonly label: Int32Array;
  readonly parent: Int32Array;
  /** The first node that is no descendant. */
  readonly end: Int32Array;
  /** The node itself, or else the nearest above it, that is a symbol. */
  readonly symbol: Int32Array;
  /** One if the thread was off its CPU. */
  readonly waits: Uint8Array;

  constructor(data: Data) {
    this.labels = data.labels;
    this.size = data.nodeLabels.length;
    this.label = Int32Array.from(data.nodeLabels);
    this.parent = new Int32Array(this.size).fill(NONE);
    this.end = new Int32Array(this.size).fill(this.size);
    this.symbol = new Int32Array(this.size).fill(NONE);
    this.waits = new Uint8Array(this.size);
    for (let node = 1; node < this.size; node++) {
      let parent: number = node - 1;
      for (let rise = data.nodeRises[node]; rise > 0; rise--) {
        this.end[parent] = node;
        parent = this.parent[parent];
      }
      const label: Label = this.labels[this.label[node]];
      this.parent[node] = parent;
      this.symbol[node] = isSymbol(label) ? node : this.symbol[parent];
      this.waits[node] =
        label.kind === "state" ? Number(label.name !== "running") : this.waits[parent];
    }
  }

  /** Each node's weight with those of its descendants. */
  totals(own: Float64Array): Float64Array {
    const totals: Float64Array = own.slice();
    for (let node = this.size - 1; node > 0; node--) {
      totals[this.parent[node]] += totals[node];
    }
    return totals;
  }

  /** For each label, the weight of the stacks in which `key` gives it. A stack counts once. */
  sumOnce(totals: Float64Array, key: (node: number) => number): Float64Array {
    const sums: Float64Array = new Float64Array(this.labels.length);
    const countedUntil: Int32Array = new Int32Array(this.labels.length);
    for (let node = 0; node < this.size; node = totals[node] > 0 ? node + 1 : this.end[node]) {
      const label: number = key(node);
      if (label !== NONE && node >= countedUntil[label]) {
        sums[label] += totals[node];
        countedUntil[label] = this.end[node];
      }
    }
    return sums;
  }

  /** The label of the symbol that calls a symbol's node. */
  caller(node: number): number {
    const caller: number = this.symbol[node] === node ? this.symbol[this.parent[node]] : NONE;
    return caller === NONE ? NONE : this.label[caller];
  }
}
