// The header, and the controls above the graph.

import { legend } from "./colours";
import type { Data, Fact, Thread } from "./data";
import { byId, make, swatches } from "./dom";
import { amount, count, growth, moment, percent } from "./figures";
import type { Scene } from "./scene";
import { type Change, parse } from "./view";

/** A list has the heaviest so many. */
const MOST_TASKS: number = 500;
const FEW: number = 30;

/** The series that the header tells of. */
let headed: Scene["series"] | undefined;

export function listen(change: Change): void {
  const search: HTMLInputElement = byId("search", HTMLInputElement);
  const invert: HTMLInputElement = byId("invert", HTMLInputElement);
  const onChoice = (id: string, act: (chosen: number | undefined) => void): void => {
    const list: HTMLSelectElement = byId(id, HTMLSelectElement);
    list.onchange = (): void => act(list.value === "" ? undefined : Number(list.value));
  };
  onChoice("series", (series) => change({ series }));
  onChoice("process", (pid) => change({ pid, tid: undefined }));
  onChoice("thread", (tid) => change({ tid }));
  const service: HTMLSelectElement = byId("service", HTMLSelectElement);
  service.onchange = (): void =>
    change({ service: service.value || undefined, pid: undefined, tid: undefined });
  const state: HTMLSelectElement = byId("state", HTMLSelectElement);
  state.onchange = (): void => change({ state: state.value || undefined });
  // A search is one step of the history, however many keys it takes.
  let typed: string | undefined;
  search.oninput = (): void => {
    change({ search: search.value }, location.hash !== typed);
    typed = location.hash;
  };
  search.onblur = (): void => {
    typed = undefined;
  };
  invert.onchange = (): void => change({ isInverted: invert.checked, zoom: [] });
  const sleepers: HTMLInputElement = byId("sleepers", HTMLInputElement);
  sleepers.onchange = (): void => change({ withSleepers: sleepers.checked });
  byId("reset", HTMLElement).onclick = (): void => change(parse(""));
  document.onkeydown = (event: KeyboardEvent): void => {
    if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.select();
    } else if (event.key === "Escape" && (event.target !== search || search.value === "")) {
      change({ zoom: [] });
    }
  };
}

export function showControls(scene: Scene): void {
  const { data, view, series, weights, isMatch } = scene;
  if (series !== headed) {
    headed = series;
    showHeader(scene);
  }
  const names: string[] = data.isDiff
    ? ["Widths of the old", "Widths of the new"]
    : data.series.map(({ name }) => name);
  offer("series", [...names.entries()], data.series.indexOf(series), 2);
  const ofProcess = ({ process }: Thread): boolean =>
    view.pid === undefined || view.pid === data.processes[process].pid;
  const processes: [number, string][] = tasks(
    scene,
    ({ process }) => [data.processes[process].pid, data.processes[process].name],
    view.pid,
  );
  const states: string[] = scene.tree.states.slice(1).sort();
  offer(
    "state",
    [["", "All states"], ...states.map((it): [string, string] => [it, it])],
    view.state,
    3,
  );
  const threads: [number, string][] = tasks(
    scene,
    (it) => (ofProcess(it) ? [it.tid, it.name] : []),
    view.tid,
  );
  offer("service", [["", "All services"], ...services(data)], view.service, 2);
  offer("process", [["", "All processes"], ...processes], view.pid, 3);
  offer("thread", [["", "All threads"], ...threads], view.tid, 3);
  byId("search", HTMLInputElement).value = view.search;
  byId("invert", HTMLInputElement).checked = view.isInverted;
  byId("matched", HTMLElement).textContent =
    view.search === "" ? "" : `${percent(weights.matching(isMatch), weights.whole)} matched`;
  showSleepers(scene);
  byId("whole", HTMLElement).textContent = whole(scene);
  byId("legend", HTMLElement).replaceChildren(...swatches(legend(scene)));
}

/** One that every process belongs to would choose nothing. */
function services({ processes }: Data): [string, string][] {
  const counts: Map<string, number> = new Map();
  for (const name of processes.flatMap((it) => it.services ?? [])) {
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  const some: [string, number][] = [...counts].filter(([, count]) => count < processes.length);
  return some.map(([name]): [string, string] => [name, name]).sort();
}

function showSleepers({ view, weights: { sleepers, whole } }: Scene): void {
  const [label, sum] = [byId("asleep", HTMLElement), sleepers.reduce((sum, it) => sum + it[1], 0)];
  const threads: string = sleepers.length === 1 ? "1 thread" : `${count(sleepers.length)} threads`;
  label.hidden = sleepers.length === 0;
  label.lastElementChild?.replaceChildren(`${percent(sum, whole)} in ${threads} that never woke`);
  byId("sleepers", HTMLInputElement).checked = view.withSleepers;
}

function showHeader({ data, series }: Scene): void {
  const facts: Fact[] = data.isDiff ? data.facts : series.facts;
  const event: Fact | undefined = facts.find(({ label }) => label === "Event");
  const title: string = event?.text ?? `The change in ${series.name}`;
  document.title = `${title} · rperf`;
  byId("title", HTMLElement).textContent = title;
  const line = ({ label, text, isAlarming }: Fact): HTMLElement =>
    make("div", "", make("dt", "", label), make("dd", isAlarming ? "alarming" : "", text));
  // What 100% is depends on the view, so it stands above the graph.
  const others: Fact[] = facts.filter((fact) => fact !== event && fact.label !== "100% is");
  byId("facts", HTMLElement).replaceChildren(...others.map(line));
}

function whole({ view, series, samples, weights, sides }: Scene): string {
  if (sides) {
    const [before, after] = [sides[0].whole, sides[1].whole];
    const total: string = `${amount(before, series.unit)} → ${amount(after, series.unit)}`;
    return `In all ${total} (${growth(before, after)}); ~ marks a change within noise`;
  }
  if (weights.whole === samples.all) {
    return `100% is ${series.facts.find(({ label }) => label === "100% is")?.text}`;
  }
  const [from, to] =
    view.time?.map((it, _, [from, to]) => moment(it, Math.min((to - from) / 10, 1e3))) ?? [];
  const time: string = view.time ? `, from ${from} to ${to}` : "";
  const share: string = `${percent(weights.whole, samples.all)} of the profile`;
  return `100% is ${amount(weights.whole, series.unit)}${time}: ${share}`;
}

/** The heaviest first, each with its share of the chosen time. */
function tasks(
  { data, weights }: Scene,
  identify: (thread: Thread) => [number, string] | [],
  chosen: number | undefined,
): [number, string][] {
  const sums: Map<number, { name: string; weight: number }> = new Map();
  for (const [index, thread] of data.threads.entries()) {
    const [[id, name], weight] = [identify(thread), weights.byThread[index]];
    if (id !== undefined && name !== undefined) {
      sums.set(id, { name, weight: (sums.get(id)?.weight ?? 0) + weight });
    }
  }
  const all: number = weights.byThread.reduce((sum, weight) => sum + weight, 0);
  return [...sums]
    .sort(([, a], [, b]) => b.weight - a.weight)
    .filter(([id], rank) => rank < MOST_TASKS || id === chosen)
    .map(([id, { name, weight }]) => [id, `${name} ${id} (${percent(weight, all)})`]);
}

/** A list with fewer than `fewest` entries leaves nothing to choose. */
function offer(
  id: string,
  entries: [number | string, string][],
  chosen: number | string | undefined,
  fewest: number,
): void {
  const list: HTMLSelectElement = byId(id, HTMLSelectElement);
  const show = (shown: typeof entries): void => {
    if (String(shown) !== list.dataset.shown) {
      list.dataset.shown = String(shown);
      list.replaceChildren(...shown.map(([value, text]) => new Option(text, String(value))));
    }
    list.value = String(chosen ?? "");
  };
  // Hundreds of entries take longer to lay out than all else, so they wait until the list is wanted.
  const isWanted: boolean = entries.length < FEW || document.activeElement === list;
  show(isWanted ? entries : entries.filter(([value]) => value === (chosen ?? "")));
  list.onfocus = list.onpointerdown = (): void => {
    if (list.length < entries.length) {
      show(entries);
    }
  };
  list.hidden = entries.length < fewest && (id === "series" || chosen === undefined);
}
