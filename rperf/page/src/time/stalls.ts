// Finds the stalls: the few times that a thread stayed in one function far longer than it otherwise does.

import type { Span } from "../data";
import { CYCLE } from "../samples";
import type { Scene } from "../scene";

/** In nanoseconds. */
const SHORTEST: number = 10e6;
/** A function is usual from so many visits on. Its stall is so many times longer than its fifth longest visit. */
const USUAL: number = 20;
const FACTOR: number = 3;
/** A thread needs so many samples and microseconds to have habits. With more stalls than this, none stands out. */
const FEWEST_SAMPLES: number = 100;
const BRIEFEST: number = 1e6;
const MOST: number = 3;
/** A longer part of a thread's life is a phase, and so is that part at either end. */
const PHASE: number = 0.05;

/** Samples in a row whose stacks have the node. */
export interface Visit {
  thread: number;
  node: number;
  time: Span;
  weight: number;
}

export function stallsOf(scene: Scene): Visit[] {
  const { tree, samples } = scene;
  const [visits, long] = visitsOf(scene);
  const byThread: Map<number, Visit[]> = new Map();
  for (const [node, own] of long) {
    own.sort((a, b) => b.weight - a.weight);
    const least: number = Math.max(
      SHORTEST,
      visits[node] < USUAL ? 0 : FACTOR * (own[4]?.weight ?? 0),
    );
    // To wait for work is no stall.
    const isIdle: boolean = /poll$|child$/.test(tree.states[tree.state[node]]);
    for (const visit of own.filter(
      (it) => it.weight >= least && !isIdle && isAmidWork(scene, it),
    )) {
      const all: Visit[] = byThread.get(visit.thread) ?? [];
      byThread.set(visit.thread, all);
      all.push(visit);
    }
  }
  const stalls: Visit[] = [...byThread.values()].flatMap((all) => {
    // Of those at one time: the outermost function that is rare, or else the innermost that is not.
    const rank = ({ node }: Visit): number =>
      visits[node] < USUAL ? tree.depth[node] - 1e6 : -tree.depth[node];
    const apart: Visit[] = [];
    for (const visit of all.sort((a, b) => rank(a) - rank(b))) {
      const isNew: boolean = apart.every(
        ({ time }) => time[1] <= visit.time[0] || visit.time[1] <= time[0],
      );
      if (isNew && apart.push(visit) > MOST) {
        return [];
      }
    }
    return apart;
  });
  return stalls
    .sort((a, b) => b.weight - a.weight)
    .slice(0, MOST)
    .map((stall) => {
      const leaf: number = samples.timed.nodes[samples.before(stall.thread, stall.time[0] + 1)];
      return { ...stall, node: samples.sites.get(leaf) ?? stall.node };
    });
}

function isAmidWork({ samples }: Scene, { thread, time }: Visit): boolean {
  const [first, end] = [samples.firstTimed[thread], samples.firstTimed[thread + 1]];
  const [start, stop] = [samples.timed.times[first], samples.timed.times[end - 1]];
  const phase: number = PHASE * (stop - start);
  return (
    end - first >= FEWEST_SAMPLES &&
    stop - start >= BRIEFEST &&
    time[1] - time[0] < phase &&
    time[0] > start + phase &&
    time[1] < stop - phase / 5
  );
}

/** By node, the number of its visits, and those that are long. */
function visitsOf({ data, tree, samples }: Scene): [Int32Array, Map<number, Visit[]>] {
  const { nodes, times, weights } = samples.timed;
  const [visits, long] = [new Int32Array(tree.size), new Map<number, Visit[]>()];
  // By depth, the node that is being visited, its first sample, and the weight before that.
  const [open, firsts, before]: number[][] = [[], [], []];
  for (let thread = 0; thread < data.threads.length && samples.isTime; thread++) {
    const end: number = samples.firstTimed[thread + 1];
    let [depth, sum, reach] = [0, 0, 0];
    for (let index = samples.firstTimed[thread]; index <= end; index++) {
      const node: number = index < end && times[index] <= reach ? nodes[index] : 0;
      for (; depth > 0 && (node < open[depth] || node >= tree.end[open[depth]]); depth--) {
        visits[open[depth]]++;
        if ((sum - before[depth]) * FACTOR >= SHORTEST) {
          const stop: number = Math.floor(samples.endOf(index - 1)) + 1;
          const own: Visit[] = long.get(open[depth]) ?? [];
          long.set(open[depth], own);
          own.push({
            thread,
            node: open[depth],
            time: [times[firsts[depth]], stop],
            weight: sum - before[depth],
          });
        }
      }
      if (index < end) {
        for (let at = nodes[index]; tree.depth[at] > depth; at = tree.parent[at]) {
          open[tree.depth[at]] = at;
          firsts[tree.depth[at]] = index;
          before[tree.depth[at]] = sum;
        }
        depth = tree.depth[nodes[index]];
        sum += weights[index];
        // Each wait is a visit of its own.
        reach = samples.isWait(index) ? 0 : times[index] + (CYCLE + 1) * samples.lengthOf(index);
      }
    }
  }
  return [visits, long];
}
