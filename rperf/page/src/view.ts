// What the reader has chosen. It is kept in the URL's fragment, so a link shows the same.

import type { Span } from "./data";

export interface View {
  /** The event, or in a diff the side whose widths are drawn. */
  series?: number;
  /** One of a process's `services`. */
  service?: string;
  pid?: number;
  tid?: number;
  /** The start of a name among `Tree.states`. */
  state?: string;
  /** The time that is chosen, and the time that the tracks show. */
  time?: Span;
  window?: Span;
  search: string;
  isInverted: boolean;
  /** Whether the threads that never woke have rows. */
  withSleepers: boolean;
  /** The labels from below the root to the box that fills the width. */
  zoom: number[];
  /** The label whose callers and callees are shown. */
  focus?: number;
  /** The title of a column, after a minus if the usual order is turned around. */
  sort?: string;
}

/** Changes the view. A step that is not kept replaces the last in the browser's history. */
export type Change = (change: Partial<View>, isKept?: boolean) => void;

export function parse(fragment: string): View {
  const fields: URLSearchParams = new URLSearchParams(fragment.slice(1));
  const numbers = (name: string, separator: string): number[] =>
    (fields.get(name) ?? "").split(separator).filter(Boolean).map(Number).filter(Number.isFinite);
  const span = (name: string): Span | undefined => {
    const [from, to] = numbers(name, "-").map((seconds) => Math.round(seconds * 1e6));
    return from < to ? [from, to] : undefined;
  };
  return {
    series: numbers("series", " ")[0],
    service: fields.get("service") ?? undefined,
    pid: numbers("pid", " ")[0],
    tid: numbers("tid", " ")[0],
    state: fields.get("state") ?? undefined,
    time: span("time"),
    window: span("window"),
    search: fields.get("search") ?? "",
    isInverted: fields.has("inverted"),
    withSleepers: fields.has("sleepers"),
    zoom: numbers("zoom", "."),
    focus: numbers("focus", " ")[0],
    sort: fields.get("sort") ?? undefined,
  };
}

export function format(view: View): string {
  const seconds = (span?: Span): string | undefined =>
    span?.map((time) => Math.round(time) / 1e6).join("-");
  const fields: Record<string, string | number | undefined> = {
    series: view.series,
    service: view.service,
    pid: view.pid,
    tid: view.tid,
    state: view.state,
    time: seconds(view.time),
    window: seconds(view.window),
    search: view.search,
    inverted: view.isInverted ? 1 : undefined,
    sleepers: view.withSleepers ? 1 : undefined,
    zoom: view.zoom.join("."),
    focus: view.focus,
    sort: view.sort,
  };
  const given: string[][] = Object.entries(fields)
    .map(([name, value]) => [name, String(value ?? "")])
    .filter(([, value]) => value !== "");
  return `#${new URLSearchParams(given)}`;
}
