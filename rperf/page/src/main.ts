// Joins the parts: the fragment gives a view, the view a scene, and each part draws that.

import { listen, showControls } from "./controls";
import { type Data, decode, type Series } from "./data";
import { byId } from "./dom";
import { Flame } from "./flame";
import { showFunctions } from "./functions";
import { showRelatives } from "./relatives";
import { Samples } from "./samples";
import type { Scene } from "./scene";
import { matches } from "./search";
import { Timeline } from "./time/timeline";
import { Tree } from "./tree";
import { type Change, format, parse, type View } from "./view";
import { Weights } from "./weights";

function start(data: Data): void {
  const tree: Tree = new Tree(data);
  let view: View = parse(location.hash);
  const change: Change = (change: Partial<View>, isKept: boolean = true): void => {
    const next: View = { ...view, ...change };
    // The box that was zoomed into may be none of the new choice's.
    const isOther: boolean =
      next.service !== view.service ||
      next.pid !== view.pid ||
      next.tid !== view.tid ||
      next.state !== view.state ||
      (next.series !== view.series && !data.isDiff);
    const fragment: string = format(isOther ? { ...next, zoom: [] } : next);
    if (fragment !== format(view)) {
      history[isKept ? "pushState" : "replaceState"](null, "", fragment);
    }
    show();
  };
  const [flame, timeline] = [new Flame(change), new Timeline(data, change)];

  const prepared: Map<Series, Samples> = new Map();
  const samplesOf = (series: Series): Samples => {
    const samples: Samples = prepared.get(series) ?? new Samples(data, tree, series);
    prepared.set(series, samples);
    return samples;
  };
  // Adding the samples up is the slow part, so it is done again only when a filter has changed.
  let [filters, added] = ["", new Map<Series, Weights>()];
  const weigh = (series: Series): Weights => {
    const now: string = JSON.stringify([
      view.service,
      view.pid,
      view.tid,
      view.state,
      view.time,
      view.withSleepers,
    ]);
    [filters, added] = [now, now === filters ? added : new Map()];
    const weights: Weights = added.get(series) ?? new Weights(tree, data, samplesOf(series), view);
    added.set(series, weights);
    return weights;
  };

  function show(): void {
    view = parse(location.hash);
    const series: Series = data.series[view.series ?? -1] ?? data.series[data.isDiff ? 1 : 0];
    view.time = data.isDiff ? undefined : view.time && samplesOf(series).snap(view.time);
    const scene: Scene = {
      data,
      tree,
      view,
      series,
      samples: samplesOf(series),
      weights: weigh(series),
      sides: data.isDiff ? [weigh(data.series[0]), weigh(data.series[1])] : undefined,
      isMatch: matches(data.labels, view.search),
    };
    showFunctions(scene, change);
    showControls(scene);
    showRelatives(scene, change);
    timeline.show(scene);
    flame.show(scene);
  }

  listen(change);
  addEventListener("hashchange", show);
  addEventListener("resize", show);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
  byId("loading", HTMLElement).remove();
  show();
}

// The script comes before the data, so that it is there to tell of a file that is cut short.
addEventListener("DOMContentLoaded", (): void => {
  Promise.resolve()
    .then(() => decode(byId("data", HTMLElement).textContent))
    .then(start, (): void => {
      byId("loading", HTMLElement).textContent =
        "This file is cut short or damaged. Copy it again, or write it again with rperf.";
    });
});
