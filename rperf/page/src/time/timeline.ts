// The parts of the page that show time, and what they share: the time in sight and the time chosen.

import type { Data, Span } from "../data";
import { button, byId, clamp, make, swatches } from "../dom";
import { amount, moment } from "../figures";
import type { Samples } from "../samples";
import type { Scene } from "../scene";
import type { Change, View } from "../view";
import { Axis } from "./axis";
import { legend } from "./bands";
import { type Gestures, listenTo, press } from "./gestures";
import { LoadChart } from "./load";
import { type Stall, stallsOf } from "./stalls";
import { Tracks } from "./tracks";

/** In milliseconds: how long the time in sight must rest before it goes into the fragment. */
const REST: number = 250;

export class Timeline {
  private readonly section: HTMLElement = byId("time", HTMLElement);
  private readonly load: LoadChart = new LoadChart();
  private readonly tracks: Tracks;
  private axis: Axis;
  private scene?: Scene;
  private stalls: Stall[] = [];
  private resting?: number;

  constructor(
    private readonly data: Data,
    private readonly change: Change,
  ) {
    this.tracks = new Tracks(change);
    this.axis = new Axis(data.span, data.span, 1);
    this.section.hidden = data.span[1] - data.span[0] <= 1 || data.threads.length === 0;
    const { tracks, load } = this;
    const ofLoad: Gestures = this.gestures(
      () => ({}),
      () => ({}),
      () => change({ time: undefined }),
    );
    const ofTracks: Gestures = this.gestures(
      (y) => tracks.filterAt(y),
      () => tracks.filterAtCursor(),
      (x, y) => tracks.tap(x, y),
    );
    listenTo(load.canvas, ofLoad);
    listenTo(tracks.canvas, ofTracks);
    load.canvas.onkeydown = (event: KeyboardEvent): void => press(event, this.axis.width, ofLoad);
    tracks.frame.onkeydown = (event: KeyboardEvent): void => {
      if (!tracks.press(event)) {
        press(event, this.axis.width, ofTracks);
      }
    };
    const onClick = (id: string, span: () => Span): void => {
      byId(id, HTMLElement).onclick = (): void => this.moveTo(this.axis.showing(span()));
    };
    const middle = (): number => {
      const chosen: Span = this.scene?.view.time ?? this.axis.span;
      return clamp(this.axis.place((chosen[0] + chosen[1]) / 2), 0, this.axis.width);
    };
    onClick("closer", () => this.axis.moved(2, middle()).span);
    onClick("farther", () => this.axis.moved(0.5, middle()).span);
    onClick("fit", () => (this.scene?.view.time ? widened(this.scene.view.time, 0.1) : data.span));
    const fields: HTMLInputElement[] = ["from", "to"].map((id) => byId(id, HTMLInputElement));
    for (const field of fields) {
      field.onchange = (): void => {
        const [from, to] = fields.map(({ value }, end) =>
          value.trim() === "" ? data.span[end] : Number.parseFloat(value.replace(",", ".")) * 1e6,
        );
        field.ariaInvalid = String(!(from < to));
        if (from < to) {
          this.choose(fields.some(({ value }) => value.trim() !== "") ? [from, to] : undefined, {});
        }
      };
    }
  }

  show(scene: Scene): void {
    if (this.section.hidden) {
      return;
    }
    this.tracks.prepare(scene);
    const [earlier, { window, time }] = [this.scene, scene.view];
    const span: Span =
      String(window) === String(earlier?.view.window) && this.resting !== undefined
        ? this.axis.span
        : (window ?? this.data.span);
    this.axis = new Axis(this.data.span, span, this.tracks.frame.clientWidth).showing(span);
    this.scene = scene;
    if (scene.samples !== earlier?.samples) {
      this.showFindings([]);
      // The search for stalls can wait until the page has been drawn.
      requestAnimationFrame(() => setTimeout(() => this.findStalls(scene.samples)));
    }
    for (const [end, id] of ["from", "to"].entries()) {
      const field: HTMLInputElement = byId(id, HTMLInputElement);
      [field.value, field.ariaInvalid] = [time ? String(time[end] / 1e6) : "", null];
      field.placeholder = (this.data.span[end] / 1e6).toFixed(3);
    }
    byId("bands", HTMLElement).replaceChildren(...swatches(legend(scene)));
    this.draw();
  }

  private gestures(
    filterAt: (y: number) => Partial<View>,
    filter: () => Partial<View>,
    tap: Gestures["tap"],
  ): Gestures {
    return {
      drag: (from, to, y, hasEnded) => {
        const time: Span | undefined = to === undefined ? undefined : this.axis.between(from, to);
        if (time && hasEnded) {
          this.choose(time, filterAt(y));
        } else {
          this.mark(time ? this.scene?.samples.snap(time) : this.scene?.view.time);
        }
      },
      tap,
      move: (factor, x, to) => this.moveTo(this.axis.moved(factor, x, to)),
      chooseShown: () => this.choose(this.axis.between(0, this.axis.width), filter()),
    };
  }

  private choose(time: Span | undefined, filter: Partial<View>): void {
    this.change({ ...filter, time: time && this.scene?.samples.snap(time) });
  }

  private moveTo(axis: Axis): void {
    this.axis = axis;
    this.draw();
    clearTimeout(this.resting);
    this.resting = setTimeout(() => {
      this.resting = undefined;
      this.change({ window: this.axis.isWhole ? undefined : this.axis.span }, false);
    }, REST);
  }

  private draw(): void {
    if (this.scene) {
      this.load.show(this.scene, this.axis);
      this.tracks.show(this.scene, this.axis, this.stalls);
      this.mark(this.scene.view.time);
    }
  }

  private mark(time: Span | undefined): void {
    const band: HTMLElement = byId("chosen", HTMLElement);
    const [left, right] = (time ?? [0, 0]).map((it) =>
      clamp(this.axis.place(it), -2, this.axis.width + 2),
    );
    [band.hidden, band.style.left, band.style.width] = [!time, `${left}px`, `${right - left}px`];
  }

  private findStalls(samples: Samples): void {
    if (this.scene?.samples === samples) {
      this.showFindings(stallsOf(this.scene));
      this.section.dataset.stalls = String(this.stalls.length);
      this.draw();
    }
  }

  private showFindings(stalls: Stall[]): void {
    const { data, scene } = this;
    this.stalls = stalls;
    const findings: HTMLElement[] = stalls.map(({ thread, threads, node, time, weight }) => {
      const { process, tid } = data.threads[thread];
      const focus: number | undefined = scene?.tree.label[node];
      const text: string = `${data.labels[focus ?? 0].name}, ${amount(weight, "nanoseconds")} at ${moment(time[0])}`;
      const state: string | undefined = scene?.tree.states[scene.tree.state[node]];
      const who: string = threads.length > 1 ? `${threads.length} threads` : "";
      const more: string = [state, who].filter(Boolean).join(", ");
      return button("finding", `Stall? ${text}${more && ` (${more})`}`, () => {
        this.tracks.reveal(thread, scene?.tree.depth[node] ?? 0);
        this.change({
          pid: data.processes[process].pid,
          tid,
          time,
          window: widened(time, 2),
          focus,
          state: undefined,
        });
      });
    });
    if (data.longest) {
      const [process, text] = data.longest;
      const { pid, life } = data.processes[process];
      findings.unshift(
        button("finding", `★ ${text}`, () => this.choose(life, { pid, tid: undefined })),
      );
      findings.push(make("span", "faint", "★: on the chain"));
    }
    byId("findings", HTMLElement).replaceChildren(...findings);
  }
}

/** With so many times its length on each side. */
function widened([from, to]: Span, times: number): Span {
  return [Math.max(from - times * (to - from), 0), to + times * (to - from)];
}
