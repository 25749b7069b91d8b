// The tracks as a tree: processes of one name, a process, its threads, and a thread's chart.

import type { Data, Span } from "../data";
import { count } from "../figures";
import type { Scene } from "../scene";

/** Processes of one name share a track, if they are so many and each is shorter than this share of the run. */
const FEWEST_GROUPED: number = 4;
const SHORT: number = 0.2;

export interface Track {
  name: string;
  threads: number[];
  /** The lives of its processes, or of its thread. */
  lives: Span[];
  /** What choosing it filters by. A group has neither. */
  pid?: number;
  tid?: number;
  isOnChain: boolean;
  /** What it has run, and what it has in all. */
  weights: [number, number];
  /** A track of one thread has none, and opens into its chart. */
  children: Track[];
  isOpen: boolean;
}

/** The busiest first. */
export function tracksOf({ data, samples }: Scene): Track[] {
  const weights: [number, number][] = data.threads.map(() => [0, 0]);
  for (const columns of [samples.summed, samples.timed]) {
    for (let index = 0; index < columns.owners.length; index++) {
      const { thread, state } = data.owners[columns.owners[index]];
      weights[thread][0] += state === 0 ? columns.weights[index] : 0;
      weights[thread][1] += columns.weights[index];
    }
  }
  const threads: Track[][] = data.processes.map(() => []);
  for (const [index, { process, tid, name, life }] of data.threads.entries()) {
    const own: Partial<Track> = { threads: [index], lives: [life], weights: weights[index] };
    threads[process].push({
      ...joined(`${name} ${tid}`, []),
      ...own,
      pid: data.processes[process].pid,
      tid,
    });
  }
  const processes: Track[] = data.processes.map(({ pid, name, life, isOnChain }, index) => {
    const several: string =
      threads[index].length > 1 ? ` · ${count(threads[index].length)} threads` : "";
    const track: Track = joined(`${name} ${pid}${several}`, threads[index]);
    return { ...track, pid, isOnChain, lives: [life], children: several ? track.children : [] };
  });
  const tracks: Track[] = byWeight(grouped(data, processes));
  if (tracks.length === 1) {
    tracks[0].isOpen = true;
  }
  return tracks;
}

function grouped(data: Data, processes: Track[]): Track[] {
  const [byName, tracks]: [Map<string, Track[]>, Track[]] = [new Map(), []];
  for (const [index, { name, life }] of data.processes.entries()) {
    const isShort: boolean = life[1] - life[0] < SHORT * (data.span[1] - data.span[0]);
    if (isShort && index !== data.longest?.[0]) {
      const group: Track[] = byName.get(name) ?? [];
      byName.set(name, group);
      group.push(processes[index]);
    } else {
      tracks.push(processes[index]);
    }
  }
  const groups: Track[] = [...byName].flatMap(([name, group]) =>
    group.length < FEWEST_GROUPED
      ? group
      : [joined(`${name} · ${count(group.length)} processes`, group)],
  );
  return tracks.concat(groups);
}

function joined(name: string, children: Track[]): Track {
  const sum = (index: number): number => children.reduce((sum, it) => sum + it.weights[index], 0);
  return {
    name,
    threads: children.flatMap((it) => it.threads),
    lives: children.flatMap((it) => it.lives),
    isOnChain: false,
    weights: [sum(0), sum(1)],
    children: byWeight(children),
    isOpen: false,
  };
}

function byWeight(tracks: Track[]): Track[] {
  return tracks.sort((a, b) => b.weights[0] - a.weights[0] || b.weights[1] - a.weights[1]);
}
