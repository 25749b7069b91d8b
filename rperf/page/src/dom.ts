// The few ways in which the page touches its document. A name only ever goes in as text.

export function byId<T extends HTMLElement>(id: string, type: new () => T): T {
  const found: HTMLElement | null = document.getElementById(id);
  if (!(found instanceof type)) {
    throw new Error(`the page has no ${id}`);
  }
  return found;
}

export function make(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const element: HTMLElement = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

export function button(className: string, text: string, act: () => void): HTMLElement {
  const element: HTMLElement = make("button", className, text);
  element.onclick = act;
  return element;
}

/** A key of a legend for each name and colour. */
export function swatches(entries: [string, string][]): HTMLElement[] {
  return entries.map(([name, colour]) => {
    const swatch: HTMLElement = make("i", "");
    swatch.style.background = colour;
    return make("span", "key", swatch, name);
  });
}

/** Runs the action of a key that is pressed by itself, and says whether it has one. */
export function obey(event: KeyboardEvent, actions: Record<string, () => void>): boolean {
  const isBound: boolean =
    Object.hasOwn(actions, event.key) && !(event.ctrlKey || event.metaKey || event.altKey);
  if (isBound) {
    event.preventDefault();
    actions[event.key]();
  }
  return isBound;
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(value, most));
}

/** Empties a canvas, and gives it a pixel for each of the screen's. */
export function prepare(
  canvas: HTMLCanvasElement,
  width: number,
  height: number,
): CanvasRenderingContext2D {
  const [across, down] = [width, height].map((length) => Math.floor(length * devicePixelRatio));
  // A new size costs new memory, even if it is the same.
  if (canvas.width !== across || canvas.height !== down) {
    [canvas.width, canvas.height] = [across, down];
  }
  const context: CanvasRenderingContext2D | null = canvas.getContext("2d");
  if (context === null) {
    throw new Error("the browser cannot draw");
  }
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** One of the style sheet's colours. */
export function themed(name: string): string {
  return getComputedStyle(document.body).getPropertyValue(`--${name}`);
}

export function fitted(context: CanvasRenderingContext2D, name: string, width: number): string {
  // No letter is narrower than two pixels.
  let text: string = name.slice(0, width / 2);
  for (let taken: number = context.measureText(text).width; taken > width && text.length > 1; ) {
    text = `${text.slice(0, Math.max((text.length * width) / taken - 2, 0))}…`;
    taken = context.measureText(text).width;
  }
  return text;
}
