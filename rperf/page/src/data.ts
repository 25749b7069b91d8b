// What rperf puts in the page. `src/render/page.rs` has the same types, and tells what they mean.

export type Kind = "root" | "command" | "state" | "user" | "kernel" | "inlined";

export interface Fact {
  label: string;
  text: string;
  isAlarming: boolean;
}

export interface Label {
  name: string;
  module: string;
  kind: Kind;
  /** Of a script's function. */
  language?: string;
  hasChanged?: boolean;
}

export interface Thread {
  pid: number;
  tid: number;
  name: string;
  process: string;
}

export interface Series {
  name: string;
  unit: string;
  load: string;
  period: number;
  facts: Fact[];
  nodeSteps: number[];
  threads: number[];
  slices: number[];
  weights: number[];
}

export interface Data {
  isDiff: boolean;
  facts: Fact[];
  labels: Label[];
  nodeLabels: number[];
  nodeRises: number[];
  threads: Thread[];
  sliceEdges: number[];
  series: Series[];
}

export function decode(text: string): Promise<Data> {
  const letters: string = atob(text);
  const bytes: Uint8Array<ArrayBuffer> = new Uint8Array(letters.length);
  for (let index = 0; index < bytes.length; index++) {
    bytes[index] = letters.charCodeAt(index);
  }
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

/** Whether it has a row in the table, as it has in `rperf report`. */
export function isSymbol(label: Label): boolean {
  return label.kind === "user" || label.kind === "kernel";
}
