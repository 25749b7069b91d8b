// The list of tracks. Only those that are scrolled into sight are worked out, so thousands will do.

import { button, byId, clamp, make, obey, prepare, themed } from "../dom";
import { amount, moment } from "../figures";
import { nameOf } from "../functions";
import type { Scene } from "../scene";
import type { Change, View } from "../view";
import type { Axis } from "./axis";
import { BUSY, Load } from "./bands";
import { type Call, Chart, depthOf, LEVEL } from "./chart";
import { type Track, tracksOf } from "./rows";
import type { Stall } from "./stalls";

/** In pixels: a track, the bars at its bottom, and each level's indent. */
const ROW: number = 36;
const BARS: number = 17;
const INDENT: number = 14;

interface Row {
  track: Track;
  level: number;
  top: number;
  /** With its chart. */
  height: number;
}

export class Tracks {
  readonly frame: HTMLElement = byId("tracks", HTMLElement);
  readonly canvas: HTMLCanvasElement = byId("bars", HTMLCanvasElement);
  private tracks: Track[] = [];
  private rows: Row[] = [];
  private cursor: number = 0;
  private drawn?: string;
  private shown?: { scene: Scene; axis: Axis; stalls: Stall[] };
  private loads: Map<Track, Load> = new Map();
  private charts: Map<Track, Chart> = new Map();

  constructor(private readonly change: Change) {
    this.frame.onscroll = (): void => this.draw();
    this.canvas.onmousemove = (event: MouseEvent): void =>
      this.describe(event.offsetX, event.offsetY);
  }

  /** Call it before `show`, since the tracks' height decides whether a scroll bar takes room. */
  prepare(scene: Scene): void {
    if (scene.samples !== this.shown?.scene.samples) {
      this.tracks = tracksOf(scene);
      this.layOut(scene);
    }
  }

  show(scene: Scene, axis: Axis, stalls: Stall[]): void {
    const earlier = this.shown;
    if (
      scene.samples !== earlier?.scene.samples ||
      axis.width !== earlier.axis.width ||
      String(axis.span) !== String(earlier.axis.span)
    ) {
      this.loads = new Map();
    }
    this.shown = { scene, axis, stalls };
    const { series, pid, tid, search } = scene.view;
    const room: number[] = [axis.width, this.frame.clientHeight];
    const drawn: string = JSON.stringify([
      series,
      pid,
      tid,
      search,
      axis.span,
      room,
      stalls,
      themed("ink"),
    ]);
    // A new choice of time, which must be answered quickly, changes nothing here.
    if (drawn !== this.drawn) {
      [this.drawn, this.charts] = [drawn, new Map()];
      this.draw();
    }
  }

  /** Opens the tracks that hold the thread, and scrolls to its chart, as far as that `depth`. */
  reveal(thread: number, depth: number): void {
    let own: Track | undefined;
    for (let level: Track[] = this.tracks; level.length > 0; level = own?.children ?? []) {
      own = level.find(({ threads }) => threads.includes(thread));
      if (own) {
        own.isOpen = true;
      }
    }
    this.layOut(this.shown?.scene);
    this.cursor = Math.max(
      this.rows.findIndex(({ track }) => track === own),
      0,
    );
    const below: number = ROW + (depth + 1) * LEVEL - this.frame.clientHeight;
    this.frame.scrollTop = this.rows[this.cursor].top + Math.max(below, 0);
    this.draw();
  }

  /** What a drag that began at that height chooses, beside a time. */
  filterAt(y: number): Partial<View> {
    const track: Track | undefined = this.rowAt(y)?.track;
    return { pid: track?.pid, tid: track?.tid };
  }

  filterAtCursor(): Partial<View> {
    return this.filterAt(this.rows[this.cursor].top - this.frame.scrollTop);
  }

  tap(x: number, y: number): void {
    const [row, [chart, call]] = [this.rowAt(y), this.callAt(x, y)];
    if (chart && call) {
      this.change({ ...this.filterAt(y), time: chart.timeOf(call), focus: call.label });
    }
    this.cursor = row ? this.rows.indexOf(row) : this.cursor;
    this.describe(x, y);
  }

  /** Says whether the key was one of its own. */
  press(event: KeyboardEvent): boolean {
    const row: Row | undefined = this.rows[this.cursor];
    const move = (to: number) => (): void => {
      this.cursor = clamp(to, 0, this.rows.length - 1);
      const [{ top }, { scrollTop, clientHeight }] = [this.rows[this.cursor], this.frame];
      this.frame.scrollTop = clamp(scrollTop, top + ROW - clientHeight, top);
      this.draw();
    };
    return (
      row !== undefined &&
      obey(event, {
        ArrowUp: move(this.cursor - 1),
        ArrowDown: move(this.cursor + 1),
        Home: move(0),
        End: move(Infinity),
        Enter: () => this.toggle(row),
        " ": () => this.choose(row),
      })
    );
  }

  private toggle(row: Row): void {
    [row.track.isOpen, this.cursor] = [!row.track.isOpen, this.rows.indexOf(row)];
    this.layOut(this.shown?.scene);
    this.frame.focus({ preventScroll: true });
    // The other parts get the room that is left.
    this.change({}, false);
  }

  private choose(row: Row): void {
    const { pid, tid } = row.track;
    if (pid === undefined) {
      this.toggle(row);
      return;
    }
    this.cursor = this.rows.indexOf(row);
    this.frame.focus({ preventScroll: true });
    this.change(this.isChosen(row.track) ? { pid: undefined, tid: undefined } : { pid, tid });
  }

  private isChosen({ pid, tid }: Track): boolean {
    const view: View | undefined = this.shown?.scene.view;
    return pid !== undefined && view?.tid === tid && (tid !== undefined || view?.pid === pid);
  }

  private layOut(scene: Scene | undefined): void {
    let top: number = 0;
    const rowsOf = (track: Track, level: number): Row[] => {
      const hasChart: boolean = track.isOpen && track.threads.length === 1;
      const height: number =
        ROW + (hasChart && scene ? depthOf(scene, track.threads[0]) * LEVEL : 0);
      const row: Row = { track, level, top, height };
      top += height;
      return [row, ...(track.isOpen ? track.children.flatMap((it) => rowsOf(it, level + 1)) : [])];
    };
    this.drawn = undefined;
    this.rows = this.tracks.flatMap((track) => rowsOf(track, 0));
    byId("track-list", HTMLElement).style.height = `${top}px`;
  }

  private rowAt(y: number): Row | undefined {
    return this.rows.find(({ top, height }) => top + height > y + this.frame.scrollTop);
  }

  private callAt(x: number, y: number): [Chart?, Call?] {
    const row: Row | undefined = this.rowAt(y);
    const chart: Chart | undefined = row && this.charts.get(row.track);
    return row ? [chart, chart?.at(x, y + this.frame.scrollTop - row.top - ROW)] : [];
  }

  private describe(x: number, y: number): void {
    const [row, [chart, call]] = [this.rowAt(y), this.callAt(x, y)];
    if (!row || !this.shown) {
      return;
    }
    const { scene, axis } = this.shown;
    const parts: string[] = [row.track.name, moment(axis.timeAt(x), axis.perPixel)];
    if (chart && call) {
      const [from, to] = chart.timeOf(call);
      const state: string = call.first === call.last ? scene.tree.states[call.state] : "";
      const length: string =
        to - from > 1 ? amount((to - from) * 1e3, "nanoseconds") : "one sample";
      parts.unshift(nameOf(scene.tree.labels[call.label]), length, state);
    }
    const detail: HTMLElement = byId("detail", HTMLElement);
    [detail.className, detail.textContent] = ["", parts.filter(Boolean).join(" · ")];
  }

  private draw(): void {
    if (!this.shown) {
      return;
    }
    const { scene, axis, stalls } = this.shown;
    const { clientHeight, scrollTop } = this.frame;
    const context: CanvasRenderingContext2D = prepare(this.canvas, axis.width, clientHeight);
    [this.canvas.style.width, this.canvas.style.height] = [`${axis.width}px`, `${clientHeight}px`];
    const rows: Row[] = this.rows.filter(
      ({ top, height }) => top + height > scrollTop && top < scrollTop + clientHeight,
    );
    for (const { track, top, height } of rows) {
      const y: number = top - scrollTop + ROW - BARS - 1;
      context.fillStyle = themed("wash");
      for (const [start, end] of track.lives) {
        const [left, right] = [start, end].map((time) => clamp(axis.place(time), 0, axis.width));
        context.fillRect(left, y, right - left, BARS);
      }
      const load: Load = this.loads.get(track) ?? new Load(scene, track.threads, axis);
      this.loads.set(track, load);
      load.draw(context, y, BARS, Math.max(load.peak, scene.samples.isTime ? BUSY : 0));
      for (const { time } of stalls.filter(({ threads }) =>
        threads.some((it) => track.threads.includes(it)),
      )) {
        const [left, right] = time.map((time) => axis.place(time));
        [context.strokeStyle, context.lineWidth] = [themed("grown"), 2];
        context.strokeRect(left - 3, y - 2, right - left + 6, BARS + 2);
      }
      if (height > ROW) {
        const chart: Chart = this.charts.get(track) ?? new Chart(scene, track.threads[0], axis);
        this.charts.set(track, chart);
        chart.draw(context, top - scrollTop + ROW, clientHeight);
      }
    }
    byId("track-names", HTMLElement).replaceChildren(...rows.map((row) => this.label(scene, row)));
    this.frame.setAttribute("aria-activedescendant", "current-track");
  }

  private label({ series, samples }: Scene, row: Row): HTMLElement {
    const { track, level, top } = row;
    const canOpen: boolean =
      track.children.length > 0 || (track.threads.length > 0 && samples.timed.times.length > 0);
    const toggle: HTMLElement = button(
      "plain toggle",
      canOpen ? (track.isOpen ? "▾" : "▸") : "",
      () => this.toggle(row),
    );
    const name: HTMLElement = button("plain", `${track.isOnChain ? "★ " : ""}${track.name}`, () =>
      this.choose(row),
    );
    const weight: string = amount(track.weights[0] || track.weights[1], series.unit);
    const isRunning: boolean = series.load === "threads" && track.weights[0] > 0;
    const label: HTMLElement = make(
      "div",
      "track",
      toggle,
      name,
      make("span", "faint", isRunning ? `${weight} running` : weight),
    );
    [toggle.tabIndex, name.tabIndex, toggle.ariaHidden] = [-1, -1, "true"];
    [label.style.top, label.style.left] = [`${top}px`, `${level * INDENT}px`];
    [label.role, label.ariaLevel, label.ariaSelected] = [
      "treeitem",
      String(level + 1),
      String(this.isChosen(track)),
    ];
    label.ariaExpanded = canOpen ? String(track.isOpen) : null;
    label.id = row === this.rows[this.cursor] ? "current-track" : "";
    return label;
  }
}
