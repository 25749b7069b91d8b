// The table of functions, and the callers and callees of one of them.

import { isSymbol, type Label } from "./data";
import { activate, byId, make } from "./dom";
import { amount, count, difference, growth, percent } from "./figures";
import type { Scene } from "./scene";
import type { Change } from "./view";
import type { Weights } from "./weights";

const MOST_ROWS: number = 300;

interface Column {
  title: string;
  /** That of its cells. */
  className: "figure" | "module" | "";
  text: (label: number) => string;
  /** What a figure is sorted by, the largest first. */
  rank?: (label: number) => number;
  tone?: (label: number) => string;
}

export function showFunctions(scene: Scene, change: Change): void {
  const { tree, view, weights, sides, isMatch } = scene;
  const figures: Column[] = sides ? ofDiff(scene, sides) : ofProfile(scene);
  const columns: Column[] = [...figures, ...ofNames(scene, "Function")];
  const isTurned: boolean = view.sort?.startsWith("-") ?? false;
  const sorted: Column =
    columns.find(({ title }) => title === view.sort?.replace("-", "")) ?? columns[0];
  const order = (a: number, b: number): number =>
    sorted.rank ? sorted.rank(b) - sorted.rank(a) : sorted.text(a) < sorted.text(b) ? -1 : 1;
  const labels: number[] = [...tree.labels.keys()]
    .filter((label) => isSymbol(tree.labels[label]) && (view.search === "" || isMatch[label]))
    .filter((label) => (sides ?? [weights]).some((side) => side.totalByLabel[label] > 0))
    .sort((a, b) => weights.totalByLabel[b] - weights.totalByLabel[a])
    .sort((a, b) => (isTurned ? order(b, a) : order(a, b)));

  const table: HTMLElement = byId("functions", HTMLElement);
  fill(table, columns, labels, scene, change);
  for (const [index, heading] of table.querySelectorAll("th").entries()) {
    const column: Column = columns[index];
    const sort: string = column === sorted && !isTurned ? `-${column.title}` : column.title;
    activate(heading, () => change({ sort }, false));
    if (column === sorted) {
      heading.ariaSort = (column.rank !== undefined) !== isTurned ? "descending" : "ascending";
    }
  }
}

export function showRelatives(scene: Scene, change: Change): void {
  const { tree, view, weights, series } = scene;
  const focus: number = view.focus ?? 0;
  const own: Label | undefined = view.focus === undefined ? undefined : tree.labels[focus];
  const list = (title: string, sums: Float64Array): HTMLElement => {
    const labels: number[] = [...sums.keys()].filter((label) => sums[label] > 0);
    const columns: Column[] = [
      figure("Share", (label) => percent(sums[label], weights.whole)),
      figure("Amount", (label) => amount(sums[label], series.unit)),
      ofNames(scene, title)[0],
    ];
    const table: HTMLElement = make("table", "");
    fill(
      table,
      columns,
      labels.sort((a, b) => sums[b] - sums[a]),
      scene,
      change,
    );
    return table;
  };
  byId("relatives", HTMLElement).replaceChildren(
    ...(own && isSymbol(own)
      ? [
          make("h2", "", own.name),
          list("Called by", weights.callers(focus)),
          list("Calls", weights.callees(focus)),
        ]
      : [make("h2", "faint", "Choose a function to see its callers and callees.")]),
  );
}

function figure(title: string, text: Column["text"], rank?: Column["rank"]): Column {
  return { title, className: "figure", text, rank };
}

function ofProfile({ weights, series }: Scene): Column[] {
  const own = (label: number): number => weights.ownByLabel[label];
  const total = (label: number): number => weights.totalByLabel[label];
  return [
    figure("Self", (label) => percent(own(label), weights.whole), own),
    figure("Total", (label) => percent(total(label), weights.whole), total),
    figure("Amount", (label) => amount(own(label), series.unit), own),
  ];
}

/** They are of each function's own weight, as in `rperf diff`. */
function ofDiff({ tree, series }: Scene, sides: [Weights, Weights]): Column[] {
  const before = (label: number): number => sides[0].ownByLabel[label];
  const after = (label: number): number => sides[1].ownByLabel[label];
  const isNoise = (label: number): boolean => !tree.labels[label].hasChanged;
  const tone = (label: number): string =>
    isNoise(label) ? "faint" : after(label) > before(label) ? "grown" : "shrunk";
  const change: Column = figure(
    "Change",
    (label) => difference(before(label), after(label), series.unit),
    (label) => Math.abs(after(label) - before(label)),
  );
  const grown: Column = figure(
    "Growth",
    (label) => growth(before(label), after(label)) + (isNoise(label) ? " ~" : ""),
    (label) => after(label) / Math.max(before(label), 1),
  );
  return [
    { ...change, tone },
    { ...grown, tone },
    figure("Old self", (label) => amount(before(label), series.unit), before),
    figure("New self", (label) => amount(after(label), series.unit), after),
  ];
}

function ofNames({ tree, data }: Scene, title: string): Column[] {
  const name: Column = { title, className: "", text: (label) => tree.labels[label].name };
  const text = (label: number): string => tree.labels[label].module;
  return data.isDiff ? [name] : [name, { title: "Shared object", className: "module", text }];
}

function fill(
  table: HTMLElement,
  columns: Column[],
  labels: number[],
  { view }: Scene,
  change: Change,
): void {
  const rows: HTMLElement[] = labels.slice(0, MOST_ROWS).map((label) => {
    const cells: HTMLElement[] = columns.map(({ className, text, tone }) => {
      const cell: HTMLElement = make("td", `${className} ${tone?.(label) ?? ""}`, text(label));
      cell.title = text(label);
      return cell;
    });
    const row: HTMLElement = activate(make("tr", "", ...cells), () => change({ focus: label }));
    row.ariaSelected = String(label === view.focus && table.id === "functions");
    return row;
  });
  if (labels.length > MOST_ROWS || labels.length === 0) {
    const more: string = `${count(labels.length - MOST_ROWS)} more, which a search can find`;
    const cell: HTMLElement = make("td", "faint", labels.length === 0 ? "none" : more);
    cell.setAttribute("colspan", String(columns.length));
    rows.push(make("tr", "", cell));
  }
  const headings: HTMLElement[] = columns.map((it) => make("th", it.className, it.title));
  table.replaceChildren(make("thead", "", make("tr", "", ...headings)), make("tbody", "", ...rows));
}
