// The table of functions.

import { isSymbol, type Label } from "./data";
import { byId } from "./dom";
import { amount, difference, growth, percent, quantity } from "./figures";
import type { Scene } from "./scene";
import { type Behaviour, type Column, figure, fill } from "./table";
import type { Change } from "./view";
import type { Weights } from "./weights";

export function nameOf({ name, kind }: Label): string {
  return kind === "inlined" ? `${name} (inlined)` : name;
}

export function showFunctions(scene: Scene, change: Change): void {
  const { tree, view, weights, sides, isMatch } = scene;
  const labelOf = (row: number): number => row % tree.labels.length;
  const columns: Column<number>[] = [
    ...(sides ? ofDiff(scene, sides) : ofProfile(scene)),
    ...ofNames(scene),
  ];
  const isTurned: boolean = view.sort?.startsWith("-") ?? false;
  const sorted: Column<number> =
    columns.find(({ title }) => title === view.sort?.replace("-", "")) ?? columns[0];
  const order = (a: number, b: number): number =>
    sorted.rank ? sorted.rank(b) - sorted.rank(a) : compare(sorted.text(a), sorted.text(b));
  const isListed = (row: number): boolean =>
    view.search === ""
      ? isSymbol(tree.labels[labelOf(row)]) || weights.inlinedSites.has(row)
      : isMatch[labelOf(row)];
  const [before, after] = (sides ?? [weights, weights]).map((side) => side.totalByRow);
  const rows: number[] = [];
  for (let row = 0; row < tree.rows; row++) {
    if (before[row] + after[row] > 0 && isListed(row)) {
      rows.push(row);
    }
  }
  const { totalByRow } = weights;
  rows.sort((a, b) => (isTurned ? order(b, a) : order(a, b)) || totalByRow[b] - totalByRow[a]);

  const table: HTMLTableElement = byId("functions", HTMLTableElement);
  const { series, pid, tid, state, time, search, sort, withSleepers } = view;
  const contents: string = JSON.stringify([
    series,
    pid,
    tid,
    state,
    time,
    search,
    sort,
    withSleepers,
  ]);
  const keepsPlace: boolean = table.dataset.contents === contents && view.focus !== undefined;
  table.dataset.contents = contents;
  // With other rows, a table that stayed scrolled would show a cold one as its first.
  if (!keepsPlace) {
    table.parentElement?.scrollTo(0, 0);
  }
  const behaviour: Behaviour<number> = {
    choose: (row) => change({ focus: labelOf(row) }),
    isChosen: (row) => labelOf(row) === view.focus,
    sort: ({ title }) =>
      change({ sort: title === sorted.title && !isTurned ? `-${title}` : title }),
  };
  fill(table, columns, rows, behaviour, keepsPlace);
  table.rows[0].cells[columns.indexOf(sorted)].ariaSort =
    (sorted.rank !== undefined) !== isTurned ? "descending" : "ascending";
}

function compare(one: string, other: string): number {
  return Number(one > other) - Number(one < other);
}

function ofProfile({ tree, weights, series }: Scene): Column<number>[] {
  const own = (row: number): number => weights.ownByRow[row];
  const total = (row: number): number => weights.totalByRow[row];
  const state: Column<number> = {
    title: "State",
    className: "state",
    text: (row) => tree.states[Math.floor(row / tree.labels.length)],
  };
  return [
    figure("Self", (row) => percent(own(row), weights.whole), own),
    figure("Total", (row) => percent(total(row), weights.whole), total),
    {
      ...figure(`Self ${quantity(series.unit)}`, (row) => amount(own(row), series.unit), own),
      className: "figure minor",
    },
    ...(tree.states.length > 1 ? [state] : []),
  ];
}

/** They are of each function's own weight, as in `rperf diff`. */
function ofDiff({ tree, series }: Scene, sides: [Weights, Weights]): Column<number>[] {
  const before = (row: number): number => sides[0].ownByRow[row];
  const after = (row: number): number => sides[1].ownByRow[row];
  const isNoise = (row: number): boolean => !tree.labels[row].hasChanged;
  const tone = (row: number): string =>
    isNoise(row) ? "faint" : after(row) > before(row) ? "grown" : "shrunk";
  const change: Column<number> = figure(
    "Change",
    (row) => difference(before(row), after(row), series.unit),
    (row) => Math.abs(after(row) - before(row)),
  );
  const grown: Column<number> = figure(
    "Growth",
    (row) => growth(before(row), after(row)) + (isNoise(row) ? " ~" : ""),
    (row) => after(row) / Math.max(before(row), 1),
  );
  const side = (title: string, of: (row: number) => number): Column<number> => ({
    ...figure(title, (row) => amount(of(row), series.unit), of),
    className: "figure minor",
  });
  return [
    { ...change, tone },
    { ...grown, tone },
    side("Old self", before),
    side("New self", after),
  ];
}

function ofNames({ tree, data }: Scene): Column<number>[] {
  const label = (row: number): Label => tree.labels[row % tree.labels.length];
  const columns: Column<number>[] = [
    { title: "Function", className: "name", text: (row) => nameOf(label(row)) },
    { title: "Shared object", className: "module minor", text: (row) => label(row).module },
    { title: "Language", className: "minor", text: (row) => label(row).language ?? "" },
  ];
  return columns.slice(0, data.isDiff ? 1 : tree.labels.some((it) => it.language) ? 3 : 2);
}
