// The colours of boxes. All are light, so that dark text reads on them in either theme.

import type { Box } from "./boxes";
import { isFunction, type Label } from "./data";
import type { Scene } from "./scene";

export const TEXT: string = "#1d2129";
const MATCH: string = "hsl(295 85% 76%)";
const NEUTRAL: string = "hsl(220 12% 84%)";

const HUES: Record<string, number> = {
  user: 34,
  kernel: 4,
  inlined: 96,
  runnable: 262,
  blocked: 208,
};

/** The languages get these, in the order of their names. */
const LANGUAGE_HUES: number[] = [165, 58, 325, 186, 135, 235];

export function fill(scene: Scene, box: Pick<Box, "label" | "state" | "sides">): string {
  const label: Label = scene.tree.labels[box.label];
  if (scene.isMatch[box.label]) {
    return MATCH;
  }
  if (box.sides) {
    return byChange(...box.sides, scene.series.period);
  }
  if (!isFunction(label)) {
    return NEUTRAL;
  }
  // A function has one shade wherever it is, and most often another than its neighbours.
  const shade: number = (Math.imul(box.label + 1, 0x9e3779b1) >>> 0) / 2 ** 32;
  const waiting: number | undefined = HUES[scene.tree.states[box.state].split(":")[0]];
  if (waiting !== undefined) {
    return shaded(waiting, shade, label.kind === "kernel" ? 9 : 0);
  }
  const hue: number = label.language ? hueOf(scene.tree, label.language) : HUES[label.kind];
  return shaded(hue, shade, 0);
}

/** The name and the colour of each kind of box that the profile has. */
export function legend({ data, tree }: Scene): [string, string][] {
  if (data.isDiff) {
    return [
      ["grew", byChange(1, 2, 0)],
      ["the same", NEUTRAL],
      ["shrank", byChange(2, 1, 0)],
    ];
  }
  const has = (name: string): boolean =>
    tree.states.includes(name) || tree.labels.some(({ kind }) => kind === name);
  const kinds: [string, number][] = Object.entries(HUES).filter(([name]) => has(name));
  const scripts: [string, number][] = languages(tree).map((name) => [name, hueOf(tree, name)]);
  return [...scripts, ...kinds].map(([name, hue]) => [name, shaded(hue, 0.5, 0)]);
}

const knownLanguages: WeakMap<Scene["tree"], string[]> = new WeakMap();

function languages(tree: Scene["tree"]): string[] {
  const known: string[] =
    knownLanguages.get(tree) ?? [...new Set(tree.labels.flatMap((it) => it.language ?? []))].sort();
  knownLanguages.set(tree, known);
  return known;
}

function hueOf(tree: Scene["tree"], language: string): number {
  return LANGUAGE_HUES[languages(tree).indexOf(language) % LANGUAGE_HUES.length];
}

function shaded(hue: number, shade: number, darker: number): string {
  const saturation: number = hue === HUES.inlined ? 45 : 85;
  return `hsl(${hue - 5 + 12 * shade} ${saturation}% ${78 - 9 * shade - darker}%)`;
}

/** Only what is beyond two standard errors counts. `period` is the weight of a sample. */
function byChange(before: number, after: number, period: number): string {
  const noise: number = 2 * Math.sqrt((before + after) * period);
  const beyond: number = Math.sign(after - before) * Math.max(Math.abs(after - before) - noise, 0);
  const change: number = beyond / Math.max(before, after, 1);
  const colour: string = change > 0 ? "hsl(4 95% 66%)" : "hsl(214 95% 66%)";
  // Twice or half the weight has the full colour.
  return `color-mix(in srgb, ${colour} ${Math.min(200 * Math.abs(change), 100)}%, ${NEUTRAL})`;
}
