// The call tree with the weights of the chosen samples, and its sums by function and by module.
import type { CallTree } from "./call-tree";
import { weightsOf, type Samples, type Selection } from "./selection";

export interface Cost {
  weight: number;
  samples: number;
}

export class Costs {
  readonly weight: Float64Array;
  readonly samples: Uint32Array;

  constructor(count: number) {
    this.weight = new Float64Array(count);
    this.samples = new Uint32Array(count);
  }

  add(index: number, weight: number, samples: number): void {
    this.weight[index] += weight;
    this.samples[index] += samples;
  }

  /** Unsampled time has a weight and no samples. */
  has(index: number): boolean {
    return this.samples[index] > 0 || this.weight[index] > 0;
  }

  at(index: number): Cost {
    return { weight: this.weight[index], samples: this.samples[index] };
  }
}

export interface Profile {
  tree: CallTree;
  byNode: Costs;
  /** By call: */
  self: Costs;
  total: Costs;
  whole: Cost;
}

export function costsByNode(selection: Selection, samples: Samples): Costs {
  const byNode = new Costs(selection.nodes.length);
  const weights = weightsOf(selection, samples);
  const { node } = samples;
  for (let row = 0; row < weights.length; row++)
    if (weights[row] >= 0) byNode.add(node[row] | 0, weights[row], 1);
  for (const each of selection.recording.unsampled) byNode.samples[each] = 0;
  return byNode;
}

export function profileOf(tree: CallTree, byNode: Costs): Profile {
  const [self, total] = [0, 0].map(() => new Costs(tree.fn.length));
  for (let node = 0; node < tree.leaf.length; node++)
    if (byNode.has(node)) self.add(tree.leaf[node], byNode.weight[node], byNode.samples[node]);
  total.weight.set(self.weight);
  total.samples.set(self.samples);
  for (let call = tree.fn.length - 1; call > 0; call--)
    total.add(tree.parent[call], total.weight[call], total.samples[call]);
  return { tree, byNode, self, total, whole: total.at(0) };
}

export interface Ranked {
  key: number;
  self: Cost;
  /** A sample counts once, however often its stack holds the key. */
  total: Cost;
}

/** Adds the calls up by a key below `count`, or -1 for none. The costliest come first. */
export function rank(profile: Profile, count: number, keyOf: (call: number) => number): Ranked[] {
  const { size } = profile.tree;
  const [self, total] = [new Costs(count), new Costs(count)];
  const countedUntil = new Uint32Array(count);
  for (let call = 1; call < size.length; call++) {
    const key = profile.total.has(call) ? keyOf(call) : -1;
    if (key < 0) continue;
    self.add(key, profile.self.weight[call], profile.self.samples[call]);
    if (call < countedUntil[key]) continue;
    total.add(key, profile.total.weight[call], profile.total.samples[call]);
    countedUntil[key] = call + size[call];
  }
  const rows: Ranked[] = [];
  for (let key = 0; key < count; key++)
    if (total.has(key)) rows.push({ key, self: self.at(key), total: total.at(key) });
  return rows.sort((a, b) => b.self.weight - a.self.weight || b.total.weight - a.total.weight);
}

export function rankFunctions(profile: Profile): Ranked[] {
  const { fn, recording } = profile.tree;
  return rank(profile, recording.functions.length, (call) => fn[call]);
}

export function rankModules(profile: Profile): Ranked[] {
  const { fn, recording } = profile.tree;
  // "No module" needs a row only for samples that have no frame to show.
  return rank(profile, recording.modules.length, (call) => recording.functions[fn[call]].module)
    .map((row) => (row.key ? row : { ...row, total: row.self }))
    .filter((row) => row.total.samples || row.total.weight);
}

/** The functions on one side of a function, each with the total that passes between the two. */
export function neighboursOf(profile: Profile, of: number, side: "callers" | "callees"): Ranked[] {
  const { fn, parent, recording } = profile.tree;
  return rank(profile, recording.functions.length, (call) => {
    const above = parent[call];
    if (side === "callers") return above && fn[call] === of ? fn[above] : -1;
    return above && fn[above] === of ? fn[call] : -1;
  }).sort((a, b) => b.total.weight - a.total.weight);
}
