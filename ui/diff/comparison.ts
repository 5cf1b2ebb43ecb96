// The data of a comparison's page: the result of `stackout diff`, and both recordings as one tree.
import { once } from "../analysis/collections";
import { tableOf, type Unpacked } from "../data/unpack";

export type Side = "before" | "after";

export interface Finding {
  key: string;
  verdict: string;
  change_percent: number;
  noise_percent: number;
  growth_percent: number | null;
  before_percent: number;
  after_percent: number;
  scope: string;
  module: string;
  function: string;
  caller: string | null;
}

interface Metadata extends Record<Side, { path: string; samples: number }> {
  kind: string;
  scale: number;
  sentences: string;
  warnings: string[];
  rows: Omit<Finding, "key">[];
  functions: [name: string, module: string][];
}

/** The weights include the callees', and are scaled to the first recording. */
export interface Call extends Record<Side, number> {
  key: string;
  name: string;
  module: string;
  /** The part of the difference that is beyond the noise. */
  change: number;
  weight: number;
  children: () => Call[];
}

export interface Comparison {
  metadata: Metadata;
  findings: Finding[];
  /** The tree whose `weight` is that side's. */
  rootOf: (side: Side) => Call;
}

export function readComparison(data: Unpacked): Comparison {
  const metadata = data.metadata as Metadata;
  const calls = tableOf(
    data,
    "calls",
    "parent",
    "fn",
    "before",
    "after",
    "changedBefore",
    "changedAfter",
  );
  // There can be tens of millions of calls, so the sums replace the columns.
  const { before, after, changedAfter: change } = calls;
  for (let call = 0; call < calls.rows; call++) {
    after[call] /= metadata.scale;
    change[call] = change[call] / metadata.scale - calls.changedBefore[call];
  }
  const [firstCallee, nextSibling] = [0, 0].map(() => new Uint32Array(calls.rows));
  for (let call = calls.rows - 1; call > 0; call--) {
    const parent = calls.parent[call];
    before[parent] += before[call];
    after[parent] += after[call];
    change[parent] += change[call];
    nextSibling[call] = firstCallee[parent];
    firstCallee[parent] = call;
  }

  function calleesOf(call: number): number[] {
    const callees = [];
    for (let next = firstCallee[call]; next; next = nextSibling[next]) callees.push(next);
    return callees.reverse();
  }

  function callOf(call: number, side: Side): Call {
    const [name, module] = call ? metadata.functions[calls.fn[call]] : ["all", ""];
    const weights = { before: before[call], after: after[call] };
    // By name, so that a box keeps its place when the other side is shown.
    const children = (): Call[] =>
      calleesOf(call)
        .map((callee) => callOf(callee, side))
        .sort((one, other) => (one.name < other.name ? -1 : 1));
    return {
      ...weights,
      key: String(calls.fn[call]),
      name,
      module,
      change: change[call],
      weight: weights[side],
      children: once(children),
    };
  }

  return {
    metadata,
    findings: metadata.rows.map((row, at) => ({ ...row, key: String(at) })),
    rootOf: (side) => callOf(0, side),
  };
}
