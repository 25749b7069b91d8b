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

/** Makes an element act as a button does, for the mouse and the keyboard. */
export function activate(element: HTMLElement, act: () => void): HTMLElement {
  element.tabIndex = 0;
  element.onclick = act;
  element.onkeydown = (event: KeyboardEvent): void => {
    if (event.key === "Enter") {
      act();
    }
  };
  return element;
}

/** Empties a canvas, and gives it a pixel for each of the screen's. */
export function prepare(
  canvas: HTMLCanvasElement,
  width: number,
  height: number,
): CanvasRenderingContext2D {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context: CanvasRenderingContext2D | null = canvas.getContext("2d");
  if (context === null) {
    throw new Error("the browser cannot draw");
  }
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** One of the style sheet's colours. */
export function themed(name: string): string {
  return getComputedStyle(document.body).getPropertyValue(`--${name}`);
}
