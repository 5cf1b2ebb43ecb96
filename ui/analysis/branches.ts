// Trees of functions that grow only where someone looks: down to callees, or up to callers.
import type { Cost, Profile } from "./profile";
import type { Skeleton } from "./skeleton";

export interface Branch extends Cost {
  /** Tells it from its siblings. */
  key: string;
  fn: number;
  name: string;
  inlined: boolean;
  /** Of a tree that grows down: its call. */
  call?: number;
  /** The costliest first. Undefined if there are none. */
  children?: () => Branch[];
}

export function once<Result>(make: () => Result): () => Result {
  let made: [Result] | undefined;
  return () => (made ??= [make()])[0];
}

export const byWeight = (one: { weight: number }, other: { weight: number }): number =>
  other.weight - one.weight;

/** Keeps the order of the items, and of the keys' first appearance. */
export function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function keyOfCall({ fn, inlined }: Skeleton, call: number): string {
  return `${fn[call]}${inlined[call] ? "i" : ""}`;
}

export function topDown(profile: Profile, call = 0): Branch {
  const { skeleton, total, self } = profile;
  const children = (): Branch[] => {
    const found = [];
    for (let next = call + 1; next < call + skeleton.size[call]; next += skeleton.size[next])
      if (total.has(next)) found.push(topDown(profile, next));
    return found.sort(byWeight);
  };
  const hasCallees =
    total.samples[call] > self.samples[call] || total.weight[call] > self.weight[call];
  return {
    key: keyOfCall(skeleton, call),
    fn: skeleton.fn[call],
    name: skeleton.recording.functions[skeleton.fn[call]].name,
    inlined: skeleton.inlined[call] > 0,
    call,
    weight: total.weight[call],
    samples: total.samples[call],
    children: hasCallees ? once(children) : undefined,
  };
}

/** Some samples, at a call of their stacks. */
export interface Strand extends Cost {
  call: number;
}

/** A branch for each function that the strands are at, whose children are its callers. */
export function upward(skeleton: Skeleton, strands: Strand[]): Branch[] {
  const groups = groupBy(strands, ({ call }) => skeleton.fn[call]);
  return Array.from(groups, ([fn, group]): Branch => {
    const hasCaller = ({ call }: Strand): boolean => skeleton.parent[call] > 0;
    const climb = ({ call, weight, samples }: Strand): Strand => ({
      call: skeleton.parent[call],
      weight,
      samples,
    });
    return {
      key: String(fn),
      fn,
      name: skeleton.recording.functions[fn].name,
      inlined: group.every(({ call }) => skeleton.inlined[call]),
      weight: group.reduce((sum, strand) => sum + strand.weight, 0),
      samples: group.reduce((sum, strand) => sum + strand.samples, 0),
      children: group.some(hasCaller)
        ? once(() => upward(skeleton, group.filter(hasCaller).map(climb)))
        : undefined,
    };
  }).sort(byWeight);
}

/** The functions in which samples end. */
export function bottomUp({ skeleton, self }: Profile): Branch[] {
  const strands: Strand[] = [];
  for (let call = 1; call < skeleton.fn.length; call++)
    if (self.has(call))
      strands.push({ call, weight: self.weight[call], samples: self.samples[call] });
  return upward(skeleton, strands);
}
