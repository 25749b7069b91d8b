// All that the parts of the page draw from.

import type { Data, Series } from "./data";
import type { Samples } from "./samples";
import type { Tree } from "./tree";
import type { View } from "./view";
import type { Weights } from "./weights";

export interface Scene {
  data: Data;
  tree: Tree;
  view: View;
  series: Series;
  samples: Samples;
  /** Those that are drawn. */
  weights: Weights;
  /** In a diff, the old and the new. */
  sides?: [Weights, Weights];
  /** By label, whether the search has found it. */
  isMatch: boolean[];
}
