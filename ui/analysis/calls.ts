// Counted calls by function and by edge.
import { functionAt, type Range, type Recording } from "../data/recording";
import { groupBy } from "./collections";
import { samplesWhere } from "./metrics";
import { eachSample, keepsTime, type Samples, type Selection } from "./selection";

export interface CallCount {
  calls: number;
  recursive: number;
  tail: number;
}

export interface Edge extends CallCount {
  caller: number;
  callee: number;
}

export interface Counted extends CallCount {
  fn: number;
  notes: string[];
  /** Nanoseconds, or null if that is not known. */
  perCall: number | null;
}

/** The samples that fell in a probe's trap are the profiler's time, and not the program's. */
export function samplesOutsideProbes({ cpu }: Recording): Samples {
  return samplesWhere(cpu, (row) => !cpu.trapped[row]);
}

export function edgesOf(selection: Selection): Edge[] {
  const { calls, functions } = selection.recording;
  const edges = new Map<number, Edge>();
  calls.count.forEach((count, row) => {
    if (!selection.threads[calls.thread[row]] || !keepsTime(selection, calls.time[row])) return;
    const [caller, callee] = [calls.caller[row], calls.callee[row]];
    const key = caller * functions.length + callee;
    const edge = edges.get(key) ?? { caller, callee, calls: 0, recursive: 0, tail: 0 };
    edge.calls += count;
    edge.recursive += count * calls.recursive[row];
    edge.tail += count * calls.tail[row];
    edges.set(key, edge);
  });
  return [...edges.values()].sort((one, other) => other.calls - one.calls);
}

/** By function, its total time while its calls were counted. */
function timesWhileCounted(selection: Selection, periods: Map<number, Range>): Float64Array {
  const { recording } = selection;
  const { nodes, places, parents, functions } = recording;
  const times = new Float64Array(functions.length);
  const seenIn = new Uint32Array(functions.length);
  let serial = 0;
  const everyStack = { ...selection, nodes: new Uint8Array(nodes.rows).fill(1) };
  const samples = samplesOutsideProbes(recording);
  eachSample(everyStack, samples, (row) => {
    const [leaf, weight, time] = [samples.node[row], samples.weight[row], samples.time[row]];
    serial++;
    for (let node = leaf; node; node = parents[node]) {
      const fn = functionAt(recording, node);
      if (seenIn[fn] === serial || places.inlined[nodes.place[node]]) continue;
      seenIn[fn] = serial;
      const period = periods.get(fn);
      if (period && time >= period.from && time < period.to) times[fn] += weight;
    }
  });
  return times;
}

export function countedOf(selection: Selection, edges: Edge[]): Counted[] {
  const { counted, metadata, judgements } = selection.recording;
  const { isCounted, notSeen, hasNoTimePerCall, notes } = judgements.calls;
  const into = groupBy(edges, ({ callee }) => callee);
  const periods = new Map([...into.keys()].map((fn) => [fn, { from: 0, to: metadata.duration }]));
  const flagsOf = new Map<number, number>();
  counted.function.forEach((fn, row) => {
    flagsOf.set(fn, counted.flags[row]);
    if (counted.flags[row] & isCounted || into.has(fn))
      periods.set(fn, { from: counted.from[row], to: counted.to[row] });
  });
  const times = timesWhileCounted(selection, periods);
  return [...periods.keys()].map((fn) => {
    const sum = (part: keyof CallCount): number =>
      (into.get(fn) ?? []).reduce((all, edge) => all + edge[part], 0);
    const calls = sum("calls");
    // The filter bar may leave samples and no call.
    const flags = (flagsOf.get(fn) ?? 0) | (!calls && times[fn] ? notSeen : 0);
    return {
      fn,
      calls,
      recursive: sum("recursive"),
      tail: sum("tail"),
      notes: notes.filter(({ flag }) => flags & flag).map(({ text }) => text),
      perCall: calls && times[fn] && !(flags & hasNoTimePerCall) ? times[fn] / calls : null,
    };
  });
}
