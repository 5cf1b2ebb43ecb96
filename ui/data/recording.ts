// A recording, as the `view` command and src/export/page/ lay it out. Times are in nanoseconds.
import type { Finding, UserFunction } from "./findings";
import type { CodeKind, Judgements } from "./judgements";
import { tableOf, type Table, type Unpacked } from "./unpack";

export interface Range {
  from: number;
  to: number;
}

export interface Line {
  label: string;
  text: string;
}

/** The page's JSON. Where a text is given as a number, that is an index into `strings`. */
interface Metadata {
  kind: string;
  target: number;
  host: number;
  damage: number;
  duration: number;
  frames: number;
  filters: number[];
  times: Range[];
  findings: Finding[];
  /** One line if no finding is a fault, and otherwise none. */
  noFault: Line[];
  userCode: UserFunction[];
  run: Line[];
  /** One line, and more where the recording is poor. */
  quality: Line[];
  missed: Line[];
  share: Line[];
  distortions: Line[];
  warnings: Line[];
  loss: string;
  recordedSamples: number;
  hasWaits: number;
  stackEnds: string[];
  unnamedCauses: string[];
  adviceOnNames: (string | null)[];
  adviceOnGuesses: string;
  log: { time: number; level: number; message: number }[];
  strings: string[];
  judgements: Judgements;
}

export interface Module {
  name: string;
  path: string;
  isSystem: boolean;
  /** An index into the metadata' `adviceOnNames`. */
  advice: number;
  kind: CodeKind;
}

export interface Fn {
  name: string;
  module: number;
  /** No symbol was found, so its name is an address. */
  isUnnamed: boolean;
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
  /** Source locations. */
  places: ["function", "file", "line", "inlined"],
  /** The tree of stacks. A node's parent is `back` rows before it. */
  nodes: ["back", "place", "flags"],
  /** CPU samples. `trapped` marks one in a probe's trap, and `end` says why its stack ends. */
  cpu: ["time", "thread", "node", "weight", "trapped", "end"],
  /** Waits and disk requests. `length` is 0 for a polled wait, whose true length is unknown.
   * With `wakerWaited`, its chain goes on to the wait that its waker was in at its middle. */
  spans: ["time", "cause", "length", "weight", "bytes", "retry", "wakerWaited"],
  /** What spans have in common. `request` is 1 for a disk read, 2 for a write, and 0 for a wait.
   * `site` is the function that the wait is reported under. `verdict` is the string "idle",
   * "stuck" or "unknown", or empty. */
  causes: ["kind", "idle", "request", "lock", "thread", "node", "site", "object", "device",
    "waker", "wakerNode", "wakerSite", "holder", "end", "verdict"],
  locks: ["name"],
  /** The stack that released a lock, or without one, the thread. `owner` is 1 for a thread that
   * still held it at the end, with the stack that it had then, and 2 if it had exited. */
  holders: ["lock", "thread", "node", "site", "owner"],
  /** Each thread at the recording's end. `text` is the string of its state, and `owner` a thread. */
  states: ["thread", "node", "site", "text", "kind", "running", "idle", "length", "owner"],
  /** Parts of waits that are charged to the holder `to` in place of `from`. */
  blame: ["time", "length", "weight", "cause", "from", "to"],
  /** The scheduler's totals. */
  exact: ["thread", "running", "ready", "blocked"],
  /** The system's CPU clocks, and the part of each that the samples explain. */
  clocks: ["thread", "counted", "explained"],
  /** Samples of events. An `event` past the last row of `events` is another kind of metric. */
  counts: ["time", "thread", "node", "weight", "event", "unsampled"],
  /** `unknown` is the string that says why an event was not counted. */
  events: ["name", "unknown"],
  calls: ["time", "thread", "caller", "callee", "count", "recursive", "tail"],
  /** The probed functions, and the range of time in which each was counted. */
  counted: ["function", "flags", "from", "to"],
  /** Embedded source files, whose bytes follow each other in `text`. */
  sources: ["file", "found", "size"],
  text: ["byte"],
} as const;

type Tables = { [Name in keyof typeof columns]: Table<(typeof columns)[Name][number]> };

export interface Recording extends Tables {
  metadata: Metadata;
  judgements: Judgements;
  strings: string[];
  threads: Thread[];
  modules: Module[];
  functions: Fn[];
  /** By node. A parent has a lower number, and node 0 is the empty stack. */
  parents: Uint32Array;
  /** The nodes of the CPU time that no sample saw. Their rows add time, and count as no samples. */
  unsampled: number[];
  /** By span: how long it lasted, or for a polled wait, its weight. */
  extents: Float64Array;
  /** The range of time that the page covers. */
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

function readModules(data: Unpacked, { strings, judgements }: Metadata): Module[] {
  const table = tableOf(data, "modules", "name", "path", "kind", "system", "advice");
  return Array.from(table.name, (name, row) => ({
    name: strings[name],
    path: strings[table.path[row]],
    isSystem: table.system[row] > 0,
    advice: table.advice[row],
    kind: judgements.codeKinds[table.kind[row]],
  }));
}

function wholeOf(metadata: Metadata, tables: Tables, extents: Float64Array): Range {
  let end = Math.max(metadata.duration, 1e6);
  for (const { time } of [tables.cpu, tables.counts, tables.calls])
    for (let row = 0; row < time.length; row++) end = Math.max(end, time[row] + 1e3);
  extents.forEach((extent, row) => (end = Math.max(end, tables.spans.time[row] + extent)));
  return {
    from: metadata.times[0]?.from ?? 0,
    to: Math.min(end, metadata.times.at(-1)?.to ?? end),
  };
}

export function readRecording(data: Unpacked): Recording {
  const metadata = data.metadata as Metadata;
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
  const modules = readModules(data, metadata);
  const unsampled: number[] = [];
  const isUnnamed = new Uint8Array(functions.rows);
  const { nodeFlags } = metadata.judgements;
  for (let node = 1; node < nodes.rows; node++) {
    const fn = tables.places.function[nodes.place[node]];
    const module = functions.module[fn];
    if (nodes.flags[node] & nodeFlags.isUnnamed) isUnnamed[fn] = 1;
    if (module && modules[module].kind.key === "label") unsampled.push(node);
  }
  return {
    ...tables,
    metadata,
    judgements: metadata.judgements,
    strings: metadata.strings,
    threads: readThreads(data, metadata.strings),
    modules,
    functions: Array.from(functions.name, (name, row) => ({
      name: metadata.strings[name],
      module: functions.module[row],
      isUnnamed: isUnnamed[row] > 0,
    })),
    parents,
    unsampled,
    extents,
    whole: wholeOf(metadata, tables, extents),
  };
}

export function moduleOf(recording: Recording, fn: number): Module {
  return recording.modules[recording.functions[fn].module];
}

/** Whether the function is a label, such as [truncated], and not code. */
export function isLabel({ judgements }: Recording, fn: number): boolean {
  return fn < judgements.labels.count;
}

export function functionAt(recording: Recording, node: number): number {
  return recording.places.function[recording.nodes.place[node]];
}
