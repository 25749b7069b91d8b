// The load of the chosen threads over time, with the marks of that time.

import { byId, prepare, themed } from "../dom";
import { amount, moment } from "../figures";
import type { Scene } from "../scene";
import { chosenThreads } from "../weights";
import type { Axis } from "./axis";
import { BUSY, Load } from "./bands";

/** In pixels: the strips above and below the bars, and between ticks. */
const TEXT: number = 14;
const TICKS_APART: number = 80;

export class LoadChart {
  readonly canvas: HTMLCanvasElement = byId("timeline", HTMLCanvasElement);
  private known?: [string, Load];

  show(scene: Scene, axis: Axis): void {
    const { data, view, series, samples } = scene;
    const threads: number[] = chosenThreads(data, view).flatMap((isChosen, thread) =>
      isChosen ? [thread] : [],
    );
    const key: string = JSON.stringify([view.series, threads, axis.span, axis.width]);
    if (this.known?.[0] !== key) {
      this.known = [key, new Load(scene, threads, axis)];
    }
    const [load, floor] = [this.known[1], this.canvas.clientHeight - TEXT];
    const context: CanvasRenderingContext2D = prepare(this.canvas, axis.width, floor + TEXT);
    this.canvas.style.width = `${axis.width}px`;
    load.draw(context, TEXT, floor - TEXT, load.peak);
    context.fillStyle = themed("faint");
    const most: string = samples.isTime
      ? (load.peak / BUSY).toFixed(1)
      : amount(load.peak * (series.isLevel ? 1 : 1e6), series.unit);
    const unit: string = series.isLevel
      ? "held, by when it was allocated"
      : load.isCutOff
        ? "running, and waits cut off at that"
        : series.load;
    context.fillText(`up to ${most} ${unit}; drag to choose a time`, 0, TEXT / 2 - 1);
    const least: number = axis.perPixel * TICKS_APART;
    const power: number = 10 ** Math.floor(Math.log10(least));
    const step: number = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    for (
      let tick = Math.ceil(axis.span[0] / step);
      tick * step < axis.span[1] - least / 2;
      tick++
    ) {
      const x: number = axis.place(tick * step);
      context.fillRect(x, floor, 1, TEXT - 2);
      context.fillText(moment(tick * step, step), x + 4, floor + TEXT / 2 + 1);
    }
  }
}
