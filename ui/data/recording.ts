// A recording, as src/cli/commands/view.c and src/export/page/ lay it out. Times are in nanoseconds.
import { tableOf, type Table, type Unpacked } from "./unpack";

export const ROOT = 0;
export const TRUNCATED = 1;
export const NO_FRAMES = 2;
export const SYSTEM = 3;
export const LABELS = 4;

export interface Range {
  from: number;
  to: number;
}

export interface Line {
  label: string;
  text: string;
}

/** A text that is a number is one of the strings. */
interface Facts {
  kind: string;
  target: number;
  host: number;
  damage: number;
  duration: number;
  frames: number;
  filters: number[];
  times: Range[];
  run: Line[];
  share: Line[];
  distortions: Line[];
  loss: string;
  recordedSamples: number;
  hasWaits: number;
  stackEnds: string[];
  unnamedCauses: string[];
  adviceOnNames: (string | null)[];
  adviceOnGuesses: string;
  log: { time: number; level: number; message: number }[];
  strings: string[];
  judgements: { events: { rankFactor: number; isReplaced: boolean }[] };
}

export type CodeKind = "user" | "system" | "kernel" | "java" | "dotnet" | "generated" | "label";

export interface Module {
  name: string;
  path: string;
  isSystem: boolean;
  /** An index into the facts' `adviceOnNames`. */
  advice: number;
  kind: CodeKind;
}

export interface Fn {
  name: string;
  module: number;
}

/** A thread under one name. */
export interface Thread {
  pid: number;
  tid: number;
  name: string;
  process: string;
  /** The number of the same thread under its last name. */
  task: number;
}

// prettier-ignore
const columns = {
  places: ["function", "file", "line", "inlined"],
  nodes: ["back", "place", "flags"],
  cpu: ["time", "thread", "node", "weight", "trapped", "end"],
  spans: ["time", "cause", "length", "weight", "bytes", "retry"],
  causes: ["kind", "idle", "request", "lock", "thread", "node", "site", "object", "device",
    "waker", "wakerNode", "wakerSite", "holder", "end"],
  locks: ["name"],
  holders: ["lock", "thread", "node", "site"],
  blame: ["time", "length", "weight", "cause", "from", "to"],
  exact: ["thread", "running", "ready", "blocked"],
  clocks: ["thread", "counted", "explained"],
  counts: ["time", "thread", "node", "weight", "event", "unsampled"],
  events: ["name", "unknown"],
  calls: ["time", "thread", "caller", "callee", "count", "recursive", "tail"],
  counted: ["function", "flags", "from", "to"],
  sources: ["file", "found", "size"],
  text: ["byte"],
} as const;

type Tables = { [Name in keyof typeof columns]: Table<(typeof columns)[Name][number]> };

export interface Recording extends Tables {
  facts: Facts;
  strings: string[];
  threads: Thread[];
  modules: Module[];
  functions: Fn[];
  /** By node. A parent has a lower number, and node 0 is the empty stack. */
  parents: Uint32Array;
  /** The nodes of the CPU time that no sample saw. Their rows add time, and count as no samples. */
  unsampled: number[];
  /** By span: how long it lasted, or if the engine only looked now and then, its weight. */
  extents: Float64Array;
  /** All that the page covers. */
  whole: Range;
}

function readThreads(data: Unpacked, strings: string[]): Thread[] {
  const table = tableOf(data, "threads", "pid", "tid", "name", "process", "order");
  const idOf = (row: number): string => (row ? `${table.pid[row]} ${table.tid[row]}` : "");
  const last = new Map<string, number>();
  table.order.forEach((order, row) => {
    if (order >= table.order[last.get(idOf(row)) ?? 0]) last.set(idOf(row), row);
  });
  return Array.from(table.pid, (pid, row) => ({
    pid,
    tid: table.tid[row],
    name: strings[table.name[row]],
    process: strings[table.process[row]],
    task: last.get(idOf(row))!,
  }));
}

function readModules(data: Unpacked, strings: string[]): Module[] {
  const table = tableOf(data, "modules", "name", "path", "kind", "system", "advice");
  return Array.from(table.name, (name, row) => {
    const kinds = ["label", "user", "system", "kernel", "generated", "java", "dotnet"] as const;
    return {
      name: strings[name],
      path: strings[table.path[row]],
      isSystem: table.system[row] > 0,
      advice: table.advice[row],
      kind: kinds[table.kind[row]],
    };
  });
}

function wholeOf(facts: Facts, tables: Tables, extents: Float64Array): Range {
  let end = Math.max(facts.duration, 1e6);
  for (const { time } of [tables.cpu, tables.counts, tables.calls])
    for (let row = 0; row < time.length; row++) end = Math.max(end, time[row] + 1e3);
  extents.forEach((extent, row) => (end = Math.max(end, tables.spans.time[row] + extent)));
  return { from: facts.times[0]?.from ?? 0, to: Math.min(end, facts.times.at(-1)?.to ?? end) };
}

export function readRecording(data: Unpacked): Recording {
  const facts = data.facts as Facts;
  const tables = Object.fromEntries(
    Object.entries(columns).map(([name, names]) => [name, tableOf(data, name, ...names)]),
  ) as unknown as Tables;
  const { cpu, spans, counts, calls, nodes } = tables;
  for (const { time } of [cpu, spans, counts, calls])
    for (let row = 0; row < time.length; row++) time[row] *= 1e3;
  spans.weight = spans.weight.map((weight, row) => (weight ? weight - 1 : spans.length[row]));
  const extents = spans.length.map((length, row) => Math.max(length || spans.weight[row], 1));
  const functions = tableOf(data, "functions", "name", "module");
  const parents = new Uint32Array(nodes.rows);
  for (let node = 1; node < nodes.rows; node++) parents[node] = node - nodes.back[node];
  const modules = readModules(data, facts.strings);
  const unsampled: number[] = [];
  for (let node = 1; node < nodes.rows; node++) {
    const module = functions.module[tables.places.function[nodes.place[node]]];
    if (module && modules[module].kind === "label") unsampled.push(node);
  }
  return {
    ...tables,
    facts,
    strings: facts.strings,
    threads: readThreads(data, facts.strings),
    modules,
    functions: Array.from(functions.name, (name, row) => ({
      name: facts.strings[name],
      module: functions.module[row],
    })),
    parents,
    unsampled,
    extents,
    whole: wholeOf(facts, tables, extents),
  };
}

export function moduleOf(recording: Recording, fn: number): Module {
  return recording.modules[recording.functions[fn].module];
}

export function functionAt(recording: Recording, node: number): number {
  return recording.places.function[recording.nodes.place[node]];
}
