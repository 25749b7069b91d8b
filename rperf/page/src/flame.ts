// The flame graph. Only the rows that are scrolled into sight are drawn, so any depth will do.

import { type Box, root } from "./boxes";
import { fill, TEXT } from "./colours";
import { isSymbol, type Label } from "./data";
import { byId, prepare } from "./dom";
import { amount, difference, growth, percent } from "./figures";
import type { Scene } from "./scene";
import type { Change } from "./view";

/** In pixels. */
const ROW: number = 18;
const NARROWEST: number = 0.5;
const NARROWEST_NAMED: number = 32;

interface Placed {
  box: Box;
  left: number;
  width: number;
  parent?: Placed;
}

export class Flame {
  private readonly frame: HTMLElement = byId("flame", HTMLElement);
  private readonly canvas: HTMLCanvasElement = byId("boxes", HTMLCanvasElement);
  private readonly detail: HTMLElement = byId("detail", HTMLElement);
  private rows: Placed[][] = [];
  private scene?: Scene;
  private top?: Box;

  constructor(change: Change) {
    this.frame.onscroll = (): void => {
      this.draw();
      this.describe(undefined);
    };
    this.canvas.onmousemove = (event: MouseEvent): void => this.describe(this.at(event));
    this.canvas.onmouseleave = (): void => this.describe(undefined);
    this.canvas.onclick = (event: MouseEvent): void => {
      const placed: Placed | undefined = this.at(event);
      if (placed && this.scene) {
        const label: number = placed.box.label;
        const focus: number | undefined = isSymbol(this.scene.tree.labels[label])
          ? label
          : this.scene.view.focus;
        change({ zoom: pathTo(placed), focus });
      }
    };
  }

  show(scene: Scene): void {
    const isTurned: boolean = scene.view.isInverted !== this.scene?.view.isInverted;
    if (this.top === undefined || isTurned || scene.weights !== this.scene?.weights) {
      this.top = root(scene);
    }
    this.scene = scene;
    const zoomed: number = this.layOut(this.top, scene.view.zoom);
    byId("height", HTMLElement).style.height = `${this.rows.length * ROW}px`;
    const below: number = zoomed * ROW - this.frame.scrollTop;
    if (isTurned || below < 0 || below > this.frame.clientHeight - 4 * ROW) {
      this.frame.scrollTop = (zoomed - 3) * ROW;
    }
    this.describe(undefined);
    this.draw();
  }

  /** Gives the row of the box that is zoomed into. */
  private layOut(top: Box, zoom: number[]): number {
    let zoomed: Placed = { box: top, left: 0, width: this.frame.clientWidth };
    this.rows = [[zoomed]];
    for (const label of zoom) {
      const box: Box | undefined = zoomed.box.children().find((child) => child.label === label);
      if (!box?.weight) {
        break;
      }
      zoomed = { ...zoomed, box, parent: zoomed };
      this.rows.push([zoomed]);
    }
    const [row, scale] = [this.rows.length - 1, zoomed.width / zoomed.box.weight];
    for (let above: Placed[] = [zoomed]; above.length > 0; this.rows.push(above)) {
      above = above.flatMap((parent) => {
        let left: number = parent.left;
        const children: Placed[] = parent.box.children().map((box) => {
          left += box.weight * scale;
          return { box, left: left - box.weight * scale, width: box.weight * scale, parent };
        });
        return children.filter(({ width }) => width >= NARROWEST);
      });
    }
    return row;
  }

  private draw(): void {
    const { clientWidth, clientHeight, scrollTop } = this.frame;
    const height: number = Math.min(clientHeight, this.rows.length * ROW);
    const context: CanvasRenderingContext2D = prepare(this.canvas, clientWidth, height);
    [this.canvas.style.width, this.canvas.style.height] = [`${clientWidth}px`, `${height}px`];
    const [first, last] = [Math.floor(scrollTop / ROW), Math.ceil((scrollTop + height) / ROW)];
    for (let row = first; this.scene && row < last; row++) {
      for (const { box, left, width } of this.rows[row] ?? []) {
        const y: number = row * ROW - scrollTop;
        context.globalAlpha = row < this.scene.view.zoom.length ? 0.6 : 1;
        context.fillStyle = fill(this.scene, box);
        const [start, end] = [onPixel(left), onPixel(left + width)];
        context.fillRect(start, y, end - start - (width > 4 ? 1 : 0), ROW - 1);
        if (width >= NARROWEST_NAMED) {
          const name: string = fitted(context, this.scene.tree.labels[box.label].name, width - 8);
          [context.globalAlpha, context.fillStyle] = [1, TEXT];
          context.fillText(name, left + 4, y + ROW / 2);
        }
      }
    }
  }

  private at({ offsetX, offsetY }: MouseEvent): Placed | undefined {
    const row: Placed[] | undefined = this.rows[Math.floor((offsetY + this.frame.scrollTop) / ROW)];
    return row?.find(({ left, width }) => offsetX >= left && offsetX < left + width);
  }

  private describe(placed: Placed | undefined): void {
    this.canvas.style.cursor = placed ? "pointer" : "";
    this.detail.className = placed ? "" : "faint";
    if (!placed || !this.scene) {
      const order: string = this.scene?.view.isInverted ? "what calls it" : "what it calls";
      const { clientHeight, scrollTop } = this.frame;
      const hidden: number = this.rows.length - 1 - Math.floor((scrollTop + clientHeight) / ROW);
      const more: string = hidden > 0 ? ` Scroll down for more rows (${hidden}).` : "";
      this.detail.textContent = `Below each box is ${order}. Click one to zoom; Esc zooms out.${more}`;
      return;
    }
    const { tree, weights, series } = this.scene;
    const { label, weight, sides } = placed.box;
    const { name, module, kind }: Label = tree.labels[label];
    const figures: string[] = sides
      ? [
          `${amount(sides[0], series.unit)} → ${amount(sides[1], series.unit)}`,
          `${difference(...sides, series.unit)} (${growth(...sides)})`,
        ]
      : [percent(weight, weights.whole), amount(weight, series.unit)];
    const place: string[] = [kind === "inlined" ? `${name} (inlined)` : name, module];
    this.detail.textContent = [...figures, ...place].filter(Boolean).join(" · ");
  }
}

/** Edges between pixels would make narrow boxes shimmer. */
function onPixel(x: number): number {
  return Math.round(x * devicePixelRatio) / devicePixelRatio;
}

function pathTo(placed: Placed): number[] {
  const path: number[] = [];
  for (let at: Placed = placed; at.parent; at = at.parent) {
    path.push(at.box.label);
  }
  return path.reverse();
}

function fitted(context: CanvasRenderingContext2D, name: string, width: number): string {
  // No letter is narrower than two pixels.
  let text: string = name.slice(0, width / 2);
  for (let taken: number = context.measureText(text).width; taken > width && text.length > 1; ) {
    text = `${text.slice(0, Math.max((text.length * width) / taken - 2, 0))}…`;
    taken = context.measureText(text).width;
  }
  return text;
}
