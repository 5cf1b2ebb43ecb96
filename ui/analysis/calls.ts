// Counted calls by function and by edge, as in src/cli/view_calls.c.
import { functionAt, type Range, type Recording } from "../data/recording";
import { groupBy } from "./branches";
import { samplesWhere } from "./metrics";
import { eachSample, keepsTime, type Samples, type Selection } from "./selection";

/** The flags of src/model/call.h. */
const BEGINS = 2;
const OVERFLOWED = 16;
const REFUSED = 32;
const UNDERESTIMATED = 2048;
const NOT_SEEN = 8192;
const NOTES = [
  [1024, "an estimate: counted in short windows"],
  [UNDERESTIMATED, "at least: windows could not tell its pace"],
  [4096, "uneven: most windows saw no call"],
  [4, "at least: counting cost too much, and stopped"],
  [8, "at least: it ran before its probe was in"],
  [OVERFLOWED, "at least: too many threads and call sites"],
  [REFUSED, "could not be probed everywhere"],
  [NOT_SEEN, "at least: it has samples, but no call was seen"],
  [64, "also inlined, and those copies make no calls"],
  [256, "in a cycle of tail calls"],
] as const;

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
  /** Nanoseconds, or null if that cannot be told. */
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
  const { counted, facts } = selection.recording;
  const into = groupBy(edges, ({ callee }) => callee);
  const periods = new Map([...into.keys()].map((fn) => [fn, { from: 0, to: facts.duration }]));
  const flagsOf = new Map<number, number>();
  counted.function.forEach((fn, row) => {
    flagsOf.set(fn, counted.flags[row]);
    if (counted.flags[row] & BEGINS || into.has(fn))
      periods.set(fn, { from: counted.from[row], to: counted.to[row] });
  });
  const times = timesWhileCounted(selection, periods);
  return [...periods.keys()].map((fn) => {
    const sum = (part: keyof CallCount): number =>
      (into.get(fn) ?? []).reduce((all, edge) => all + edge[part], 0);
    const calls = sum("calls");
    // The filter bar may leave samples and no call.
    const flags = (flagsOf.get(fn) ?? 0) | (!calls && times[fn] ? NOT_SEEN : 0);
    return {
      fn,
      calls,
      recursive: sum("recursive"),
      tail: sum("tail"),
      notes: NOTES.filter(([flag]) => flags & flag).map(([, note]) => note),
      perCall:
        calls && times[fn] && !(flags & (OVERFLOWED | REFUSED | UNDERESTIMATED))
          ? times[fn] / calls
          : null,
    };
  });
}
