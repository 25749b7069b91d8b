// All stacks as one tree. A node is a number, and its descendants are the numbers right after it.

import { type Data, isFunction, isSymbol, type Label } from "./data";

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
  /** What threads were doing, like "running" or "blocked: lock". The first is for no state. */
  readonly states: string[] = [""];
  /** An index into those. */
  readonly state: Uint8Array;
  /** How many functions the stack has up to the node. */
  readonly depth: Int32Array;
  private readonly isDiff: boolean;

  constructor(data: Data) {
    this.labels = data.labels;
    this.size = data.nodeLabels.length;
    this.label = Int32Array.from(data.nodeLabels);
    this.parent = new Int32Array(this.size).fill(NONE);
    this.end = new Int32Array(this.size).fill(this.size);
    this.symbol = new Int32Array(this.size).fill(NONE);
    this.state = new Uint8Array(this.size);
    this.depth = new Int32Array(this.size);
    this.isDiff = data.isDiff;
    for (let node = 1; node < this.size; node++) {
      let parent: number = node - 1;
      for (let rise = data.nodeRises[node]; rise > 0; rise--) {
        this.end[parent] = node;
        parent = this.parent[parent];
      }
      const label: Label = this.labels[this.label[node]];
      this.parent[node] = parent;
      this.symbol[node] = isSymbol(label) ? node : this.symbol[parent];
      this.depth[node] = this.depth[parent] + Number(isFunction(label));
      this.state[node] = this.state[parent];
      if (label.kind === "state" || label.kind === "wait") {
        const name: string = label.kind === "wait" ? `blocked: ${label.name}` : label.name;
        const known: number = this.states.indexOf(name);
        this.state[node] = known === NONE ? this.states.push(name) - 1 : known;
      }
    }
  }

  /** The table has a row for each function in each state. */
  get rows(): number {
    return this.labels.length * (this.isDiff ? 1 : this.states.length);
  }

  row(node: number): number {
    return this.label[node] + (this.isDiff ? 0 : this.state[node] * this.labels.length);
  }

  /** Each node's weight with those of its descendants. */
  totals(own: Float64Array): Float64Array {
    const totals: Float64Array = own.slice();
    for (let node = totals.length - 1, parent = this.parent; node > 0; node--) {
      totals[parent[node]] += totals[node];
    }
    return totals;
  }

  /** For each label or row, the weight of the stacks in which `key` gives it. A stack counts once. */
  sumOnce(
    totals: Float64Array,
    key: (node: number) => number,
    keys: number = this.labels.length,
  ): Float64Array {
    const sums: Float64Array = new Float64Array(keys);
    const countedUntil: Int32Array = new Int32Array(keys);
    for (let node = 0; node < this.size; node = totals[node] > 0 ? node + 1 : this.end[node]) {
      const label: number = key(node);
      if (label !== NONE && node >= countedUntil[label]) {
        sums[label] += totals[node];
        countedUntil[label] = this.end[node];
      }
    }
    return sums;
  }

  /** The label of the symbol that calls a function's node, or that it is inlined in. */
  caller(node: number): number {
    const caller: number = this.symbol[this.parent[node]];
    return caller === NONE ? NONE : this.label[caller];
  }
}
