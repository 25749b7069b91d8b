// Which functions the reader's text stands for.

import { isFunction, type Label } from "./data";

/** It is a regular expression only if no name holds it as it stands. Case counts if it has a capital. */
export function matches(labels: Label[], text: string): boolean[] {
  const isCased: boolean = text !== text.toLowerCase();
  const those = (test: (name: string) => boolean): boolean[] =>
    labels.map((label) => text !== "" && isFunction(label) && test(label.name));
  const plain: boolean[] = those((name) => (isCased ? name : name.toLowerCase()).includes(text));
  // As a pattern, `operator()` would match every operator, and `operator||` every name.
  if (text === "" || plain.includes(true) || /\(\)|operator[^\w.\\]/.test(text)) {
    return plain;
  }
  try {
    const pattern: RegExp = new RegExp(text, isCased ? "" : "i");
    return pattern.test("") ? plain : those((name) => pattern.test(name));
  } catch {
    return plain;
  }
}
