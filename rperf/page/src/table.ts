// A table whose rows are chosen by a click or by the keys. It is one stop of the Tab key.

import { button, make, obey } from "./dom";
import { count } from "./figures";

const MOST_ROWS: number = 300;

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

/** Fills the table afresh. The focus stays where it was in it. */
export function fill<Row>(
  table: HTMLTableElement,
  columns: Column<Row>[],
  rows: Row[],
  { choose, isChosen, sort }: Behaviour<Row>,
): void {
  const stops = (): HTMLElement[] => [...table.querySelectorAll<HTMLElement>("button, [tabindex]")];
  const focused: number = stops().indexOf(document.activeElement as HTMLElement);
  const shown: Row[] = rows.slice(0, MOST_ROWS);
  const entry: number = Math.max(isChosen ? shown.findIndex(isChosen) : 0, 0);
  const lines: HTMLElement[] = shown.map((row, index) => {
    const cells: HTMLElement[] = columns.map(({ className, text, tone }) => {
      const cell: HTMLElement = make("td", `${className} ${tone?.(row) ?? ""}`, text(row));
      cell.title = cell.textContent;
      return cell;
    });
    const line: HTMLElement = make("tr", "", ...cells);
    if (choose) {
      line.tabIndex = index === entry ? 0 : -1;
      line.ariaSelected = String(isChosen?.(row) ?? false);
      line.onclick = (): void => choose(row);
      line.onkeydown = (event: KeyboardEvent): void => {
        const move = (to: number) => (): void =>
          lines[Math.max(Math.min(to, shown.length - 1), 0)].focus();
        obey(event, {
          Enter: () => choose(row),
          ArrowUp: move(index - 1),
          ArrowDown: move(index + 1),
          PageUp: move(index - 10),
          PageDown: move(index + 10),
          Home: move(0),
          End: move(Infinity),
        });
      };
    }
    return line;
  });
  if (rows.length > MOST_ROWS || rows.length === 0) {
    const more: string = `${count(rows.length - MOST_ROWS)} more, which a search can find`;
    const cell: HTMLElement = make("td", "faint", rows.length === 0 ? "none" : more);
    cell.setAttribute("colspan", String(columns.length));
    lines.push(make("tr", "", cell));
  }
  const headings: HTMLElement[] = columns.map((it) =>
    make("th", it.className, sort ? button("plain", it.title, () => sort(it)) : it.title),
  );
  table.replaceChildren(
    make("thead", "", make("tr", "", ...headings)),
    make("tbody", "", ...lines),
  );
  stops()[focused]?.focus({ preventScroll: true });
}
