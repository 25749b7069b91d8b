// The pane of one function: its callers, its callees, what woke it, and its source.

import { isFunction, type Label, type Source } from "./data";
import { byId, make } from "./dom";
import { amount, percent, quantity } from "./figures";
import { nameOf } from "./functions";
import type { Scene } from "./scene";
import { type Behaviour, type Column, figure, fill } from "./table";
import { NONE } from "./tree";
import type { Change } from "./view";
import type { Weights } from "./weights";

export function showRelatives(scene: Scene, change: Change): void {
  const { tree, view, weights, data } = scene;
  const [pane, focus] = [byId("relatives", HTMLElement), view.focus ?? NONE];
  const own: Label | undefined = tree.labels[focus];
  if (!own || !isFunction(own)) {
    pane.replaceChildren(make("h2", "faint", "Choose a function to see its callers and callees."));
    return;
  }
  const choose = (label: number): void => change({ focus: label });
  const list = (title: string, sums: (side: Weights) => Float64Array): HTMLElement => {
    const sides: Float64Array[] = (scene.sides ?? [weights]).map(sums);
    const sum = (label: number): number => sides.reduce((sum, side) => sum + side[label], 0);
    const labels: number[] = [...tree.labels.keys()].filter((label) => sum(label) > 0);
    const figures: Column<number>[] = scene.sides
      ? ["Old total", "New total"].map((title, side) =>
          figure(title, (label) => amount(sides[side][label], scene.series.unit)),
        )
      : totals(scene, sum);
    const name: Column<number> = {
      title,
      className: "name",
      text: (it) => nameOf(tree.labels[it]),
    };
    return table(
      [...figures, name],
      labels.sort((a, b) => sum(b) - sum(a)),
      { choose },
    );
  };
  const hadFocus: boolean = pane.contains(document.activeElement);
  const wakers: [string, number][] = [...weights.wakers(focus)].sort((a, b) => b[1] - a[1]);
  const wakerColumns: Column<[string, number]>[] = [
    ...totals(scene, ([, weight]: [string, number]) => weight),
    { title: "Woken by", className: "name", text: ([name]) => name },
  ];
  pane.replaceChildren(
    make("h2", "", nameOf(own)),
    list("Called by", (side) => side.callers(focus)),
    list("Calls", (side) => side.callees(focus)),
    ...(wakers.length > 0 ? [table(wakerColumns, wakers, {})] : []),
    ...data.sources
      .filter((it) => it.name === own.name && it.module === own.module)
      .flatMap(source),
  );
  pane.scrollTo(0, 0);
  if (hadFocus) {
    (pane.querySelector<HTMLElement>("[tabindex]") ?? pane).focus();
  }
}

function totals<Row>({ weights, series }: Scene, of: (row: Row) => number): Column<Row>[] {
  return [
    figure("Total", (row) => percent(of(row), weights.whole)),
    figure(`Total ${quantity(series.unit)}`, (row) => amount(of(row), series.unit)),
  ];
}

function source({ lines }: Source): HTMLElement[] {
  const columns: Column<Source["lines"][number]>[] = [
    figure("Share", ({ percent }) => (percent > 0 ? `${percent.toFixed(2)}%` : "")),
    { title: "Line", className: "faint", text: ({ file, number }) => `${file}:${number}` },
    { title: "Source", className: "name code", text: ({ text }) => text },
  ];
  const hottest: Source["lines"] = lines
    .filter(({ percent }) => percent >= 1)
    .sort((a, b) => b.percent - a.percent);
  return [
    make("h2", "faint", "Its hottest lines, in the whole profile"),
    table(columns, hottest.slice(0, 10), {}),
    make("h2", "faint", "All its lines"),
    table(columns, lines, {}),
  ];
}

function table<Row>(columns: Column<Row>[], rows: Row[], behaviour: Behaviour<Row>): HTMLElement {
  const element: HTMLTableElement = document.createElement("table");
  fill(element, columns, rows, behaviour);
  return element;
}
