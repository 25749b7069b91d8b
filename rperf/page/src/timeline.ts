// The load over time, on which the reader drags to choose a part.

import { byId, prepare, themed } from "./dom";
import { amount } from "./figures";
import type { Scene } from "./scene";
import type { Change } from "./view";

/** In pixels: the strips above and below the bars, the least move that is a drag, and between ticks. */
const TEXT: number = 14;
const SHORTEST_DRAG: number = 3;
const TICKS_APART: number = 70;

export class Timeline {
  private readonly canvas: HTMLCanvasElement = byId("timeline", HTMLCanvasElement);
  private scene?: Scene;
  private dragStart?: number;

  constructor(
    private readonly edges: number[],
    change: Change,
  ) {
    this.canvas.hidden = edges.length < 3;
    this.canvas.onpointerdown = (event: PointerEvent): void => {
      this.canvas.setPointerCapture(event.pointerId);
      this.dragStart = event.offsetX;
    };
    this.canvas.onpointermove = (event: PointerEvent): void => {
      if (this.dragStart !== undefined) {
        this.draw(this.dragged(this.dragStart, event.offsetX));
      }
    };
    this.canvas.onpointerup = (event: PointerEvent): void => {
      if (this.dragStart !== undefined) {
        change({ time: this.dragged(this.dragStart, event.offsetX) });
      }
      this.dragStart = undefined;
    };
  }

  show(scene: Scene): void {
    this.scene = scene;
    this.draw(scene.view.time);
  }

  private place(seconds: number): number {
    const [start, end] = [this.edges[0], this.edges[this.edges.length - 1]];
    return (this.canvas.clientWidth * (seconds - start)) / (end - start);
  }

  /** It takes in every slice that it touches. */
  private dragged(start: number, end: number): [number, number] | undefined {
    const edgesBefore = (x: number): number => this.edges.filter((it) => this.place(it) < x).length;
    const last: number = this.edges.length - 1;
    const from: number = Math.min(Math.max(edgesBefore(Math.min(start, end)) - 1, 0), last - 1);
    const to: number = Math.max(Math.min(edgesBefore(Math.max(start, end)), last), from + 1);
    return Math.abs(end - start) < SHORTEST_DRAG ? undefined : [this.edges[from], this.edges[to]];
  }

  private draw(time: [number, number] | undefined): void {
    if (this.canvas.hidden || !this.scene) {
      return;
    }
    const { series, weights } = this.scene;
    const { clientWidth, clientHeight } = this.canvas;
    const context: CanvasRenderingContext2D = prepare(this.canvas, clientWidth, clientHeight);
    const [floor, isTime] = [clientHeight - TEXT, series.unit === "nanoseconds"];
    const bars: [number, number, number][] = this.bars(weights.bySlice);
    const peak: number = bars.reduce((peak, [, , load]) => Math.max(peak, load), 0);
    const [from, to] = time?.map((seconds) => this.place(seconds)) ?? [0, clientWidth];
    const [chosen, other] = [themed("accent"), themed("rule")];
    context.fillStyle = themed("wash");
    context.fillRect(from, TEXT, to - from, floor - TEXT);
    for (const [left, right, load] of bars) {
      const [height, middle] = [((floor - TEXT) * load) / peak, (left + right) / 2];
      context.fillStyle = middle >= from && middle < to ? chosen : other;
      context.fillRect(left, floor - height, right - left - Number(right - left > 4), height);
    }
    context.fillStyle = themed("faint");
    const most: string = isTime ? (peak / 1e9).toFixed(2) : amount(peak, series.unit);
    context.fillText(`up to ${most} ${series.load}; drag to choose a time`, 0, TEXT / 2 - 1);
    this.drawTicks(context, floor);
  }

  /** The left, the right and the weight per second of each. Slices under a pixel wide are joined. */
  private bars(bySlice: Float64Array): [number, number, number][] {
    const bars: [number, number, number][] = [];
    let [start, weight] = [this.edges[0], 0];
    for (const [slice, end] of this.edges.slice(1).entries()) {
      weight += bySlice[slice];
      if (this.place(end) - this.place(start) >= 1) {
        // The last slice can be so short that its load is mostly chance.
        const usual: number = slice > 0 ? this.edges[slice] - this.edges[slice - 1] : 0;
        const length: number = Math.max(end - start, slice === bySlice.length - 1 ? usual / 2 : 0);
        bars.push([this.place(start), this.place(end), weight / length]);
        [start, weight] = [end, 0];
      }
    }
    return bars;
  }

  private drawTicks(context: CanvasRenderingContext2D, floor: number): void {
    const [start, end] = [this.edges[0], this.edges[this.edges.length - 1]];
    const least: number = ((end - start) * TICKS_APART) / this.canvas.clientWidth;
    const power: number = 10 ** Math.floor(Math.log10(least));
    const step: number = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    for (let tick = Math.ceil(start / step); tick * step < end - least / 2; tick++) {
      const x: number = this.place(tick * step);
      context.fillRect(x, floor, 1, TEXT - 2);
      context.fillText(`${Number((tick * step).toFixed(6))} s`, x + 4, floor + TEXT / 2 + 1);
    }
  }
}
