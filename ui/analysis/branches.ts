// Top-down and bottom-up trees of functions. A branch's children are built when first asked for.
import type { CallTree } from "./call-tree";
import { byWeight, groupBy, once } from "./collections";
import type { Cost, Profile } from "./profile";

export interface Branch extends Cost {
  /** Tells it from its siblings. */
  key: string;
  fn: number;
  name: string;
  inlined: boolean;
  /** In a top-down tree, its call. */
  call?: number;
  /** The costliest first. Undefined if there are none. */
  children?: () => Branch[];
}

export function keyOfCall({ fn, inlined }: CallTree, call: number): string {
  return `${fn[call]}${inlined[call] ? "i" : ""}`;
}

export function topDown(profile: Profile, call = 0): Branch {
  const { tree, total, self } = profile;
  const children = (): Branch[] => {
    const found = [];
    for (let next = call + 1; next < call + tree.size[call]; next += tree.size[next])
      if (total.has(next)) found.push(topDown(profile, next));
    return found.sort(byWeight);
  };
  const hasCallees =
    total.samples[call] > self.samples[call] || total.weight[call] > self.weight[call];
  return {
    key: keyOfCall(tree, call),
    fn: tree.fn[call],
    name: tree.recording.functions[tree.fn[call]].name,
    inlined: tree.inlined[call] > 0,
    call,
    weight: total.weight[call],
    samples: total.samples[call],
    children: hasCallees ? once(children) : undefined,
  };
}

/** The cost of some samples, and a call that their stacks pass through. */
export interface CallCost extends Cost {
  call: number;
}

/** A branch for each function that the calls are of, whose children are its callers. */
export function callerTrees(tree: CallTree, costs: CallCost[]): Branch[] {
  const groups = groupBy(costs, ({ call }) => tree.fn[call]);
  return Array.from(groups, ([fn, group]): Branch => {
    const hasCaller = ({ call }: CallCost): boolean => tree.parent[call] > 0;
    const climb = ({ call, weight, samples }: CallCost): CallCost => ({
      call: tree.parent[call],
      weight,
      samples,
    });
    return {
      key: String(fn),
      fn,
      name: tree.recording.functions[fn].name,
      inlined: group.every(({ call }) => tree.inlined[call]),
      weight: group.reduce((sum, cost) => sum + cost.weight, 0),
      samples: group.reduce((sum, cost) => sum + cost.samples, 0),
      children: group.some(hasCaller)
        ? once(() => callerTrees(tree, group.filter(hasCaller).map(climb)))
        : undefined,
    };
  }).sort(byWeight);
}

/** The functions in which samples end. */
export function bottomUp({ tree, self }: Profile): Branch[] {
  const costs: CallCost[] = [];
  for (let call = 1; call < tree.fn.length; call++)
    if (self.has(call))
      costs.push({ call, weight: self.weight[call], samples: self.samples[call] });
  return callerTrees(tree, costs);
}
