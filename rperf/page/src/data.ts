// What rperf puts in the page. `src/view/page` has the same types, and tells what they mean.

export type Kind = "root" | "command" | "state" | "wait" | "user" | "kernel" | "inlined";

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

/** A start and an end, in microseconds. */
export type Span = [number, number];

export interface Process {
  pid: number;
  name: string;
  life: Span;
  isOnChain: boolean;
  /** Like `unit nginx.service`. */
  services?: string[];
}

export interface Thread {
  process: number;
  tid: number;
  name: string;
  life: Span;
}

export interface Owner {
  thread: number;
  /** Running, runnable or blocked, from zero on. */
  state: number;
  waker?: string;
}

export interface Columns {
  nodes: number[];
  owners: number[];
  times: number[];
  weights: number[];
}

export interface Series {
  name: string;
  unit: string;
  load: string;
  period: number;
  facts: Fact[];
  sites: [number, number][];
  summed: Columns;
  timed: Columns;
  counts: number[];
  isLevel: boolean;
}

export interface Source {
  name: string;
  module: string;
  lines: { file: string; number: number; text: string; percent: number }[];
}

export interface Data {
  isDiff: boolean;
  facts: Fact[];
  labels: Label[];
  nodeLabels: number[];
  nodeRises: number[];
  span: Span;
  cpus: number | null;
  sliceEdges: number[];
  processes: Process[];
  threads: Thread[];
  owners: Owner[];
  longest: [number, string] | null;
  sources: Source[];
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

export function isFunction(label: Label): boolean {
  return isSymbol(label) || label.kind === "inlined";
}
