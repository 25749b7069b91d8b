// The boxes of a flame graph, from the callers down or from the leaves up. Each is worked out only
// when it is wide enough to draw.

import type { Scene } from "./scene";
import { NONE } from "./tree";

export interface Box {
  label: number;
  weight: number;
  /** That of the largest part of its weight, among `Tree.states`. */
  state: number;
  /** In a diff, its old and new weights. */
  sides?: [number, number];
  children: () => Box[];
}

export function root(scene: Scene): Box {
  if (!scene.view.isInverted) {
    return downwards(scene, 0);
  }
  const leaves: number[] = [];
  for (let node = 0; node < scene.tree.size; node++) {
    if (scene.weights.own[node] > 0 || scene.sides?.some((side) => side.own[node] > 0)) {
      leaves.push(node);
    }
  }
  return upwards(scene, scene.tree.label[0], leaves, leaves);
}

function downwards(scene: Scene, node: number): Box {
  const { tree, weights, sides } = scene;
  return {
    label: tree.label[node],
    weight: weights.total[node],
    state: tree.state[node],
    sides: sides && [sides[0].total[node], sides[1].total[node]],
    children: once(() => {
      const children: Box[] = [];
      for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) {
        children.push(downwards(scene, child));
      }
      return children;
    }),
  };
}

/** `next` has, for each of the stacks that end at `leaves`, the node that comes after this box. */
function upwards(scene: Scene, label: number, leaves: number[], next: number[]): Box {
  const { tree, weights, sides } = scene;
  const sum = (of: Float64Array): number => leaves.reduce((sum, leaf) => sum + of[leaf], 0);
  const weight: number = sum(weights.own);
  const byState: number[] = tree.states.map(() => 0);
  for (const leaf of leaves) {
    byState[tree.state[leaf]] += weights.own[leaf];
  }
  return {
    label,
    weight,
    state: byState.indexOf(Math.max(...byState)),
    sides: sides && [sum(sides[0].own), sum(sides[1].own)],
    children: once(() => {
      const groups: Map<number, [number[], number[]]> = new Map();
      for (const [index, node] of next.entries()) {
        if (tree.parent[node] !== NONE) {
          const group: [number[], number[]] = groups.get(tree.label[node]) ?? [[], []];
          groups.set(tree.label[node], group);
          group[0].push(leaves[index]);
          group[1].push(tree.parent[node]);
        }
      }
      const children: Box[] = [...groups].map(([label, group]) => upwards(scene, label, ...group));
      // This way up, the point is to see which leaves are the widest.
      return children.sort((a, b) => b.weight - a.weight || a.label - b.label);
    }),
  };
}

function once<T>(work: () => T): () => T {
  let result: T | undefined;
  return (): T => {
    result ??= work();
    return result;
  };
}
