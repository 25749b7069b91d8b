// What a mouse, a finger and the keys do to time, on the load and on the tracks alike.

import { obey } from "../dom";

/** In pixels. */
const SHORTEST_DRAG: number = 3;

export interface Gestures {
  /** From `from` to `to`, begun at the height `y`. `to` is missing if it has been called off. */
  drag: (from: number, to: number | undefined, y: number, hasEnded: boolean) => void;
  tap: (x: number, y: number) => void;
  /** Magnifies by `factor`, so that what was at `x` comes to `to`. */
  move: (factor: number, x: number, to: number) => void;
  /** Chooses the time that is in sight. */
  chooseShown: () => void;
}

export function listenTo(canvas: HTMLCanvasElement, gestures: Gestures): void {
  const pointers: Map<number, number> = new Map();
  let start: [number, number] | undefined;
  const isDrag = (x: number): boolean =>
    start !== undefined && Math.abs(x - start[0]) >= SHORTEST_DRAG;
  const callOff = (): void => {
    gestures.drag(0, undefined, 0, true);
    start = undefined;
  };
  canvas.onpointerdown = (event: PointerEvent): void => {
    if (event.button === 0) {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event.offsetX);
      start = [event.offsetX, event.offsetY];
    }
    if (pointers.size > 1) {
      callOff();
    }
  };
  canvas.onpointermove = (event: PointerEvent): void => {
    const [x, earlier] = [event.offsetX, pointers.get(event.pointerId)];
    const other: number | undefined = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (earlier === undefined) {
      return;
    }
    pointers.set(event.pointerId, x);
    if (other !== undefined) {
      const apart = (x: number): number => Math.max(Math.abs(x - other), 20);
      gestures.move(apart(x) / apart(earlier), (earlier + other) / 2, (x + other) / 2);
    } else if (start && event.shiftKey) {
      gestures.move(1, earlier, x);
    } else if (start && isDrag(x)) {
      gestures.drag(start[0], x, start[1], false);
    }
  };
  canvas.onpointerup = (event: PointerEvent): void => {
    pointers.delete(event.pointerId);
    if (start && isDrag(event.offsetX) && !event.shiftKey) {
      gestures.drag(start[0], event.offsetX, start[1], true);
    } else if (start && !event.shiftKey) {
      gestures.drag(0, undefined, 0, true);
      gestures.tap(...start);
    }
    start = undefined;
  };
  canvas.onpointercancel = (event: PointerEvent): void => {
    pointers.delete(event.pointerId);
    callOff();
  };
  // A plain wheel is left to scroll the tracks. A touchpad's pinch comes as a wheel with Ctrl.
  canvas.onwheel = (event: WheelEvent): void => {
    const { offsetX: x, deltaX, deltaY } = event;
    if (event.ctrlKey || event.metaKey) {
      event.preventDefault();
      gestures.move(Math.exp((-Math.sign(deltaY) * Math.min(Math.abs(deltaY), 40)) / 100), x, x);
    } else if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) {
      event.preventDefault();
      gestures.move(1, x, x - (deltaX || deltaY));
    }
  };
}

export function press(event: KeyboardEvent, width: number, gestures: Gestures): void {
  const move = (factor: number, by: number) => (): void =>
    gestures.move(factor, width / 2, width / 2 + by * width);
  obey(event, {
    ArrowLeft: move(1, 0.2),
    ArrowRight: move(1, -0.2),
    "+": move(2, 0),
    "=": move(2, 0),
    "-": move(0.5, 0),
    s: gestures.chooseShown,
  });
}
