// Which functions the reader's text stands for.

import { isSymbol, type Label } from "./data";

/** It is taken both as it stands and as a regular expression. Case counts if it has a capital. */
export function matches(labels: Label[], text: string): boolean[] {
  const isCased: boolean = text !== text.toLowerCase();
  let pattern: RegExp | undefined;
  try {
    pattern = new RegExp(text, isCased ? "" : "i");
  } catch {
    // Such as `operator[`, which is then only text.
  }
  return labels.map(
    (label) =>
      text !== "" &&
      (isSymbol(label) || label.kind === "inlined") &&
      ((isCased ? label.name : label.name.toLowerCase()).includes(text) ||
        pattern?.test(label.name) === true),
  );
}
