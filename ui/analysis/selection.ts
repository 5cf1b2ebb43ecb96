// The samples that pass the filter bar.
import { functionAt, type Range, type Recording } from "../data/recording";

export interface Selection {
  recording: Recording;
  /** By number, 1 for those that pass. */
  threads: Uint8Array;
  nodes: Uint8Array;
  /** Sorted and disjoint. */
  ranges: Range[];
}

/** Each is an id, a name, or empty for all. */
export function chooseThreads(recording: Recording, process: string, thread: string): Uint8Array {
  const is = (wanted: string, id: number, name: string): boolean =>
    !wanted || wanted === String(id) || wanted === name;
  return Uint8Array.from(recording.threads, (each) =>
    Number(is(process, each.pid, each.process) && is(thread, each.tid, each.name)),
  );
}

/** By function, whether it is in a module of that name. */
export function functionsIn(recording: Recording, module: string): boolean[] {
  const wanted = module.toLowerCase();
  const modules = recording.modules.map(({ name }) => !module || name.toLowerCase() === wanted);
  return recording.functions.map((fn) => modules[fn.module]);
}

export function chooseNodes(recording: Recording, module: string): Uint8Array {
  const nodes = new Uint8Array(recording.nodes.rows);
  if (!module) return nodes.fill(1);
  const functions = functionsIn(recording, module);
  for (let node = 1; node < nodes.length; node++)
    nodes[node] = nodes[recording.parents[node]] || Number(functions[functionAt(recording, node)]);
  return nodes;
}

export function chooseRanges(recording: Recording, within: Range): Range[] {
  const { times } = recording.metadata;
  return (times.length ? times : [recording.whole])
    .map(({ from, to }) => ({ from: Math.max(from, within.from), to: Math.min(to, within.to) }))
    .filter(({ from, to }) => from < to);
}

export function keepsTime({ ranges }: Selection, time: number): boolean {
  for (let index = 0; index < ranges.length; index++)
    if (time >= ranges[index].from && time < ranges[index].to) return true;
  return false;
}

export function keepsWholeThreads({ nodes, ranges: [range], recording }: Selection): boolean {
  return nodes[0] > 0 && range?.from === recording.whole.from && range.to === recording.whole.to;
}

/** How much of something that lasts lies in the ranges. */
export function overlapOf({ ranges }: Selection, time: number, length: number): number {
  let overlap = 0;
  for (let index = 0; index < ranges.length; index++) {
    const { from, to } = ranges[index];
    overlap += Math.max(0, Math.min(time + length, to) - Math.max(time, from));
  }
  return overlap;
}

/** Columns of one length. With an extent, a weight is spread over that long from its time. */
export interface Samples {
  thread: Float64Array;
  node: Float64Array;
  weight: Float64Array;
  time: Float64Array;
  extent?: Float64Array;
}

function weigh({ threads, nodes, ranges }: Selection, samples: Samples): Float64Array {
  const { thread, node, weight, time, extent } = samples;
  const weights = new Float64Array(time.length).fill(-1);
  for (const { from, to } of ranges)
    for (let row = 0; row < weights.length; row++) {
      if (time[row] >= to || !threads[thread[row] | 0] || !nodes[node[row] | 0]) continue;
      if (!extent) {
        if (time[row] >= from) weights[row] = weight[row];
        continue;
      }
      const overlap = Math.min(time[row] + extent[row], to) - Math.max(time[row], from);
      if (overlap > 0)
        weights[row] = Math.max(weights[row], 0) + weight[row] * (overlap / extent[row]);
    }
  return weights;
}

const latest = new WeakMap<Samples, { selection: Selection; weights: Float64Array }>();

function isSame(one: Selection, other: Selection): boolean {
  const isSameTime = JSON.stringify(one.ranges) === JSON.stringify(other.ranges);
  return isSameTime && one.threads === other.threads && one.nodes === other.nodes;
}

/** By row, the weight that lies in the ranges, or -1 for a sample that does not pass. Callers share
 * the result. It takes no callback, because a million calls would make a filter too slow. */
export function weightsOf(selection: Selection, samples: Samples): Float64Array {
  let known = latest.get(samples);
  if (!known || !isSame(known.selection, selection))
    latest.set(samples, (known = { selection, weights: weigh(selection, samples) }));
  return known.weights;
}

export function eachSample(
  selection: Selection,
  samples: Samples,
  take: (row: number) => void,
): void {
  const weights = weightsOf(selection, samples);
  for (let row = 0; row < weights.length; row++) if (weights[row] >= 0) take(row);
}

/** Of waits and disk requests. The weight is the part that lies in the ranges. */
export function eachSpan(
  selection: Selection,
  take: (row: number, cause: number, weight: number, overlap: number) => void,
): void {
  const { spans, causes, extents } = selection.recording;
  for (let row = 0; row < spans.rows; row++) {
    const cause = spans.cause[row];
    if (!selection.threads[causes.thread[cause]] || !selection.nodes[causes.node[cause]]) continue;
    const overlap = overlapOf(selection, spans.time[row], extents[row]);
    if (overlap) take(row, cause, spans.weight[row] * (overlap / extents[row]), overlap);
  }
}
