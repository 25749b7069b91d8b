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
interface Visit {
  thread: number;
  node: number;
  time: Span;
  weight: number;
}

export interface Stall extends Visit {
  /** All that have it. */
  threads: number[];
}

export function stallsOf(scene: Scene): Stall[] {
  const { tree } = scene;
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
      const isNew: boolean = !apart.some((it) => overlap(it, visit));
      if (isNew && apart.push(visit) > MOST) {
        return [];
      }
    }
    return apart;
  });
  // Threads that wait at one place and time have one stall. What ran meanwhile is likely its cause.
  const isWait = ({ node }: Visit): number =>
    Number(/^(blocked|runnable)/.test(tree.states[tree.state[node]]));
  const merged: Stall[] = [];
  for (const stall of stalls.sort((a, b) => b.weight - a.weight)) {
    const same: Stall | undefined = merged.find(
      (it) => tree.row(it.node) === tree.row(stall.node) && overlap(it, stall),
    );
    if (same) {
      same.threads.push(stall.thread);
    } else if (merged.length < MOST * MOST) {
      merged.push({ ...stall, threads: [stall.thread] });
    }
  }
  const size = (stall: Visit): number =>
    Math.max(...merged.filter((it) => overlap(it, stall)).map((it) => it.weight));
  return merged.sort((a, b) => size(b) - size(a) || isWait(a) - isWait(b)).slice(0, MOST);
}

function overlap(one: Visit, other: Visit): boolean {
  return one.time[0] < other.time[1] && other.time[0] < one.time[1];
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

/** By node, the number of its visits, and those that are long. A wait is a visit to its site. */
function visitsOf({ data, tree, samples }: Scene): [Int32Array, Map<number, Visit[]>] {
  const { nodes, times, weights } = samples.timed;
  const [visits, long] = [new Int32Array(tree.size), new Map<number, Visit[]>()];
  const note = (
    thread: number,
    node: number,
    first: number,
    last: number,
    weight: number,
  ): void => {
    visits[node]++;
    if (weight * FACTOR >= SHORTEST) {
      const own: Visit[] = long.get(node) ?? [];
      long.set(node, own);
      own.push({ thread, node, time: [times[first], Math.floor(samples.endOf(last)) + 1], weight });
    }
  };
  // By depth, the node that is being visited, its first sample, and the weight before that.
  const [open, firsts, before]: number[][] = [[], [], []];
  for (let thread = 0; thread < data.threads.length && samples.isTime; thread++) {
    const end: number = samples.firstTimed[thread + 1];
    let [depth, sum, reach, last] = [0, 0, 0, 0];
    for (let index = samples.firstTimed[thread]; index <= end; index++) {
      // A brief wait, as for an interpreter's lock, does not end the call that it is in.
      if (index < end && samples.isWait(index)) {
        note(thread, samples.sites.get(nodes[index]) ?? nodes[index], index, index, weights[index]);
        continue;
      }
      const node: number = index < end && times[index] <= reach ? nodes[index] : 0;
      for (; depth > 0 && (node < open[depth] || node >= tree.end[open[depth]]); depth--) {
        note(thread, open[depth], firsts[depth], last, sum - before[depth]);
      }
      if (index < end) {
        for (let at = nodes[index]; tree.depth[at] > depth; at = tree.parent[at]) {
          open[tree.depth[at]] = at;
          firsts[tree.depth[at]] = index;
          before[tree.depth[at]] = sum;
        }
        depth = tree.depth[nodes[index]];
        sum += weights[index];
        reach = times[index] + (CYCLE + 1) * samples.lengthOf(index);
        last = index;
      }
    }
  }
  return [visits, long];
}
