// A table whose rows are chosen by a click or by the keys. It is one stop of the Tab key.

import { button, clamp, make, obey } from "./dom";

/** Rows are slow to lay out, so they come this many at a time, as the reader gets near them. */
const BATCH: number = 40;

export interface Column<Row> {
  title: string;
  /** That of its cells. A phone leaves out those that are "minor". */
  className: string;
  text: (row: Row) => string;
  /** What a figure is sorted by, the largest first. */
  rank?: (row: Row) => number;
  tone?: (row: Row) => string;
}

export interface Behaviour<Row> {
  choose?: (row: Row) => void;
  isChosen?: (row: Row) => boolean;
  sort?: (column: Column<Row>) => void;
}

export function figure<Row>(
  title: string,
  text: Column<Row>["text"],
  rank?: Column<Row>["rank"],
): Column<Row> {
  return { title, className: "figure", text, rank };
}

/** Fills the table afresh. It keeps the focus, and with `keepsPlace` the rows that it has come to. */
export function fill<Row>(
  table: HTMLTableElement,
  columns: Column<Row>[],
  rows: Row[],
  { choose, isChosen, sort }: Behaviour<Row>,
  keepsPlace: boolean = false,
): void {
  const stops = (): HTMLElement[] => [...table.querySelectorAll<HTMLElement>("button, [tabindex]")];
  const focused: number = stops().indexOf(document.activeElement as HTMLElement);
  const length: number = Math.max(keepsPlace ? table.rows.length - 1 : 0, BATCH);
  const entry: number = Math.max(isChosen ? rows.slice(0, length).findIndex(isChosen) : 0, 0);
  const body: HTMLElement = make("tbody", "");
  const watcher: IntersectionObserver = new IntersectionObserver((seen) => {
    if (seen.some(({ isIntersecting }) => isIntersecting)) {
      extend(body.children.length + BATCH);
    }
  });
  function extend(length: number): void {
    for (let index = body.children.length; index < Math.min(length, rows.length); index++) {
      body.append(lineOf(rows[index], index));
    }
    watcher.disconnect();
    for (const line of body.children.length < rows.length ? [...body.children].slice(-10) : []) {
      watcher.observe(line);
    }
  }
  function lineOf(row: Row, index: number): HTMLElement {
    const cells: HTMLElement[] = columns.map(({ className, text, tone }) => {
      const cell: HTMLElement = make("td", `${className} ${tone?.(row) ?? ""}`, text(row));
      cell.title = cell.textContent;
      return cell;
    });
    const line: HTMLElement = make("tr", "", ...cells);
    const move = (to: number) => (): void => {
      extend(to + 1);
      (body.children[clamp(to, 0, rows.length - 1)] as HTMLElement).focus();
    };
    if (choose) {
      line.tabIndex = index === entry ? 0 : -1;
      line.ariaSelected = String(isChosen?.(row) ?? false);
      line.onclick = (): void => choose(row);
      line.onkeydown = (event: KeyboardEvent): void => {
        obey(event, {
          Enter: () => choose(row),
          ArrowUp: move(index - 1),
          ArrowDown: move(index + 1),
          PageUp: move(index - 10),
          PageDown: move(index + 10),
          Home: move(0),
        });
      };
    }
    return line;
  }
  extend(choose ? length : rows.length);
  if (rows.length === 0) {
    const cell: HTMLElement = make("td", "faint", "none");
    cell.setAttribute("colspan", String(columns.length));
    body.append(make("tr", "", cell));
  }
  const headings: HTMLElement[] = columns.map((it) =>
    make("th", it.className, sort ? button("plain", it.title, () => sort(it)) : it.title),
  );
  table.replaceChildren(make("thead", "", make("tr", "", ...headings)), body);
  stops()[focused]?.focus({ preventScroll: true });
}
