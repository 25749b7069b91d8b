// The flame graph. Only the rows that are scrolled into sight are drawn, so any depth will do.

import { type Box, root } from "./boxes";
import { fill, TEXT } from "./colours";
import { isFunction, type Label } from "./data";
import { byId, fitted, obey, prepare } from "./dom";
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
  /** The box that the keys or a tap have come to. */
  private cursor?: Placed;

  constructor(private readonly change: Change) {
    this.frame.onscroll = (): void => {
      this.draw();
      this.describe(this.cursor);
    };
    this.canvas.onmousemove = (event: MouseEvent): void => this.describe(this.at(event));
    this.canvas.onmouseleave = (): void => this.describe(this.cursor);
    let isTouched: boolean = false;
    this.canvas.onpointerdown = (event: PointerEvent): void => {
      isTouched = event.pointerType !== "mouse";
    };
    this.canvas.onclick = (event: MouseEvent): void => {
      const placed: Placed | undefined = this.at(event);
      // A finger cannot hover, so its first tap only shows the figures.
      if (isTouched && placed?.box !== this.cursor?.box) {
        this.moveTo(placed);
      } else {
        this.zoomTo(placed);
      }
    };
    this.frame.onkeydown = (event: KeyboardEvent): void => this.press(event);
    this.frame.onblur = (): void => {
      this.cursor = undefined;
      this.draw();
    };
  }

  private press(event: KeyboardEvent): void {
    const from: Placed = this.cursor ?? this.rows[0][0];
    const row: number = pathTo(from).length;
    const beside = (step: number): Placed =>
      this.rows[row][this.rows[row].indexOf(from) + step] ?? from;
    const children: Placed[] = this.rows[row + 1]?.filter(({ parent }) => parent === from) ?? [];
    obey(event, {
      ArrowUp: () => this.moveTo(from.parent ?? from),
      ArrowDown: () => this.moveTo(children.sort((a, b) => b.width - a.width)[0] ?? from),
      ArrowLeft: () => this.moveTo(beside(-1)),
      ArrowRight: () => this.moveTo(beside(1)),
      Enter: () => this.zoomTo(from),
    });
  }

  private moveTo(placed: Placed | undefined): void {
    this.cursor = placed;
    if (placed) {
      const [top, { scrollTop, clientHeight }] = [pathTo(placed).length * ROW, this.frame];
      this.frame.scrollTop = Math.min(Math.max(scrollTop, top + ROW - clientHeight), top);
    }
    this.describe(placed);
    this.draw();
  }

  private zoomTo(placed: Placed | undefined): void {
    if (placed && this.scene) {
      const { label } = placed.box;
      const focus: number | undefined = isFunction(this.scene.tree.labels[label])
        ? label
        : this.scene.view.focus;
      this.change({ zoom: pathTo(placed), focus });
    }
  }

  show(scene: Scene): void {
    const isTurned: boolean = scene.view.isInverted !== this.scene?.view.isInverted;
    const isNew: boolean = isTurned || scene.weights !== this.scene?.weights;
    if (this.top === undefined || isNew) {
      this.top = root(scene);
    }
    this.scene = scene;
    const zoomed: number = this.layOut(this.top, scene.view.zoom);
    byId("height", HTMLElement).style.height = `${this.rows.length * ROW}px`;
    const below: number = zoomed * ROW - this.frame.scrollTop;
    if (isTurned || below < 0 || below > this.frame.clientHeight - 4 * ROW) {
      this.frame.scrollTop = (zoomed - 3) * ROW;
    }
    if (isNew && zoomed === 0 && !scene.view.isInverted) {
      // The frames that all stacks share must not fill the room.
      const shown: number = Math.floor(this.frame.clientHeight / ROW);
      const fork: number = this.endOfTrunk(scene);
      this.frame.scrollTop = fork < shown - 2 ? 0 : (fork - Math.floor(shown / 2)) * ROW;
    }
    const earlier: Placed | undefined = this.cursor;
    this.cursor =
      earlier && this.rows[pathTo(earlier).length]?.find(({ box }) => box === earlier.box);
    this.describe(this.cursor);
    this.draw();
  }

  /** The last row in which one function outside the kernel has nearly all of the width. */
  private endOfTrunk({ tree }: Scene): number {
    const isTrunk = ({ box, width }: Placed): boolean =>
      width > 0.9 * this.rows[0][0].width && tree.labels[box.label].kind !== "kernel";
    return this.rows.findIndex((row) => !row.some(isTrunk)) - 1;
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
        if (box === this.cursor?.box) {
          [context.globalAlpha, context.strokeStyle, context.lineWidth] = [1, TEXT, 2];
          context.strokeRect(start + 1, y + 1, Math.max(end - start - 3, 1), ROW - 3);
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
      this.detail.textContent = `Below each box is ${order}. A click or Enter zooms, the arrows move, and Esc zooms out.${more}`;
      return;
    }
    const { tree, weights, series } = this.scene;
    const { label, weight, sides } = placed.box;
    const { name, module, kind, language }: Label = tree.labels[label];
    const figures: string[] = sides
      ? [
          `${amount(sides[0], series.unit)} → ${amount(sides[1], series.unit)}`,
          `${difference(...sides, series.unit)} (${growth(...sides)})`,
        ]
      : [percent(weight, weights.whole), amount(weight, series.unit)];
    const place: string[] = [
      kind === "inlined" ? `${name} (inlined)` : name,
      module,
      language ?? "",
    ];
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
