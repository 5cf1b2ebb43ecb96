// The waits and disk requests that pass the filter, and their sums.
import type { WaitKind } from "../data/judgements";
import type { Recording } from "../data/recording";
import { callerTrees, type Branch } from "./branches";
import { callOf, type CallTree } from "./call-tree";
import { byWeight, groupBy } from "./collections";
import type { Cost } from "./profile";
import { eachSpan, type Selection } from "./selection";

export function kindOf({ causes, judgements }: Recording, cause: number): WaitKind {
  return judgements.waitKinds[causes.kind[cause]];
}

/** "idle", "stuck" or "unknown", or nothing for an ordinary wait. */
export function verdictOf({ causes, strings }: Recording, cause: number): string {
  return strings[causes.verdict[cause]];
}

/** The lock, the file or the peer, or nothing. */
export function targetOf({ causes, locks, strings }: Recording, cause: number): string {
  return strings[locks.name[causes.lock[cause]] || causes.object[cause]];
}

export interface WaitSum extends Cost {
  /** Of several causes, the heaviest. */
  cause: number;
  /** Of the waits that the samples stand for; 0 if they were polled. */
  count: number;
  longest: number;
  bytes: number;
  /** The row of the longest in `spans`. */
  span: number;
}

export interface WaitGroup extends WaitSum {
  key: string;
  members: WaitSum[];
}

export interface Waits {
  /** These two have a sum for each cause, the heaviest first. */
  waits: WaitSum[];
  requests: WaitSum[];
  active: number;
  idle: number;
}

function emptySum(cause: number): WaitSum {
  return { cause, weight: 0, samples: 0, count: 0, longest: 0, bytes: 0, span: -1 };
}

export const weightOf = (sums: { weight: number }[]): number =>
  sums.reduce((all, { weight }) => all + weight, 0);

export function waitsOf(selection: Selection): Waits {
  const { causes, spans } = selection.recording;
  const sums = new Array<WaitSum | undefined>(causes.rows);
  // A wait for a monitor comes in pieces, of which only the last is no retry.
  const earlier = new Float64Array(causes.rows);
  eachSpan(selection, (row, cause, weight, overlap) => {
    const sum = (sums[cause] ??= emptySum(cause));
    const length = earlier[cause] + Math.min(spans.length[row], overlap);
    earlier[cause] = spans.retry[row] ? length : 0;
    sum.weight += weight;
    sum.samples++;
    sum.bytes += spans.bytes[row];
    if (causes.request[cause]) sum.count++;
    else if (spans.length[row] && !spans.retry[row])
      sum.count += spans.weight[row] / spans.length[row];
    if (length > sum.longest || sum.span < 0) [sum.longest, sum.span] = [length, row];
  });
  const all = sums.filter((sum) => sum !== undefined).sort(byWeight);
  const waits = all.filter(({ cause }) => !causes.request[cause]);
  return {
    waits,
    requests: all.filter(({ cause }) => causes.request[cause]),
    active: weightOf(waits.filter(({ cause }) => !causes.idle[cause])),
    idle: weightOf(waits.filter(({ cause }) => causes.idle[cause])),
  };
}

/** The heaviest first. An empty key leaves a cause out. */
export function groupWaits(sums: WaitSum[], keyOf: (cause: number) => string): WaitGroup[] {
  const groups = groupBy(sums, ({ cause }) => keyOf(cause));
  groups.delete("");
  return Array.from(groups, ([key, members]) => {
    const group = { ...members[0], key, members };
    for (const member of members.slice(1)) {
      group.weight += member.weight;
      group.samples += member.samples;
      group.count += member.count;
      group.bytes += member.bytes;
      if (member.longest > group.longest)
        [group.longest, group.span] = [member.longest, member.span];
    }
    return group;
  }).sort(byWeight);
}

/** By the function that waited, the kind of wait and its verdict. */
export function sitesOf({ causes }: Recording, sums: WaitSum[]): WaitGroup[] {
  return groupWaits(
    sums,
    (cause) => `${causes.site[cause]} ${causes.kind[cause]} ${causes.verdict[cause]}`,
  );
}

export function locksOf({ causes }: Recording, sums: WaitSum[]): WaitGroup[] {
  return groupWaits(sums, (cause) => String(causes.lock[cause] || ""));
}

/** By file or peer, and device. */
export function trafficOf(recording: Recording, sums: WaitSum[]): WaitGroup[] {
  const { object, device, kind, idle, request } = recording.causes;
  return groupWaits(sums, (cause) =>
    request[cause] || kindOf(recording, cause).state === "io"
      ? [object, device, kind, idle, request].map((column) => column[cause]).join()
      : "",
  );
}

/** The functions in which the threads waited, with their callers. */
export function placesOf(tree: CallTree, sums: WaitSum[]): Branch[] {
  const { node, site } = tree.recording.causes;
  const costs = sums.map(({ cause, weight, samples }) => ({
    call: callOf(tree, node[cause], site[cause]),
    weight,
    samples,
  }));
  return callerTrees(tree, costs);
}
