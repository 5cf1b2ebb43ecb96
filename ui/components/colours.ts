// The colours of code and of threads' states. Each works on both themes, under dark text.
import type { CodeKind } from "../data/judgements";
import type { Recording } from "../data/recording";
import type { Swatch } from "./legend";

/** In the order of the legend. Where several kinds have one key, they take its colours in turn. */
const CODE_COLOURS: Record<CodeKind["key"], string[]> = {
  user: ["#f3c363"],
  system: ["#93bbe6"],
  kernel: ["#ee9079"],
  runtime: ["#86cd92", "#c0a2ee", "#c9d66b", "#e9a6c4", "#d2ab86", "#a3a9f2", "#a9e2c6"],
  generated: ["#72cfcb"],
  label: ["#bcc2cb"],
};

export function swatchOfCode({ judgements }: Recording, kind: CodeKind): Swatch {
  const colours = CODE_COLOURS[kind.key];
  const turn = judgements.codeKinds.filter(({ key }) => key === kind.key).indexOf(kind);
  return { title: kind.title, colour: colours[turn % colours.length] };
}

/** The kinds of code that the recording has. */
export function legendOfCode(recording: Recording): Swatch[] {
  const present = new Set(recording.modules.slice(1).map(({ kind }) => kind));
  return Object.keys(CODE_COLOURS)
    .flatMap((key) => recording.judgements.codeKinds.filter((kind) => kind.key === key))
    .filter((kind) => present.has(kind))
    .map((kind) => swatchOfCode(recording, kind));
}

export const STATES = {
  running: { title: "Running", colour: "#3fa866" },
  ready: { title: "Waiting for a CPU", colour: "#e8b339" },
  lock: { title: "Lock", colour: "#e0564d" },
  io: { title: "I/O", colour: "#4b8fe2" },
  gc: { title: "GC", colour: "#2fb5b0" },
  blocked: { title: "Other wait", colour: "#a588d6" },
  idle: { title: "Idle", colour: "#8890a033" },
};

export type ThreadState = keyof typeof STATES;
