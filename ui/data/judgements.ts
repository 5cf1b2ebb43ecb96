// The rules, limits and wording that src/export/page/judgements.c puts in each page. The reports
// use the same ones, so the page has no copy: it only applies them to the sums under its filters.

/** A constant, a figure of the cost with that number, or an operator and its operands. */
export type Formula =
  number | ["count" | "samples" | "period", number] | [Operator, Formula, ...Formula[]];

export type Operator = "+" | "-" | "*" | "/" | "min" | "max" | ">=";

export interface Ratio {
  key: string;
  title: string;
  description: string;
  decimals: number;
  value: Formula;
  hasEnoughSamples: Formula;
}

export interface MetricDefinition {
  key: string;
  title: string;
  /** The title within a sentence. */
  noun: string;
  /** "nanoseconds", "count", or a word to put after a number. */
  unit: string;
  /** What it adds up. */
  rows: "cpu" | "waits" | "waitsNotIdle" | "counts";
  /** For the rows of `counts`. */
  event: number;
}

export interface WaitKind {
  key: string;
  title: string;
  state: "ready" | "lock" | "io" | "gc" | "blocked";
}

export interface CodeKind {
  key: "user" | "system" | "kernel" | "runtime" | "generated" | "label";
  title: string;
}

export interface Judgements {
  /** The values of `--frames`. */
  frameModes: string[];
  /** By log level. */
  logPrefixes: string[];
  /** The functions below `count` are labels, such as [truncated], and not code. */
  labels: Record<"root" | "truncated" | "noFrames" | "system" | "count", number>;
  /** Masks of `nodes.flags`. The bits from `causeShift` on say why a frame is unnamed. */
  nodeFlags: Record<"isFrame" | "isGuessed" | "isUnnamed" | "causeShift", number>;
  codeKinds: CodeKind[];
  metrics: MetricDefinition[];

  waitKinds: WaitKind[];
  /** The peer that a wait is added up under. `object` and `peer` are numbers of strings. */
  peers: [kind: number, object: number, peer: number][];

  /** Masks of `counted.flags`. */
  calls: Record<"isCounted" | "notSeen" | "hasNoTimePerCall", number> & {
    notes: { flag: number; text: string }[];
  };

  /** Those whose events were all counted. */
  ratios: Ratio[];
  /** By row of the table `events`. One that is replaced is shown only through the ratios. */
  events: { meanPeriod: number; rankFactor: number; isReplaced: boolean }[];
  /** Of a function's cost and that of all functions: the share by which it is ranked. */
  rankShare: Formula;

  /** The formats of src/report/summary/phrases.h, by their names there. */
  phrases: Record<string, string>;
  maxModulesInLine: number;
  uncheckedDivisor: number;
}
