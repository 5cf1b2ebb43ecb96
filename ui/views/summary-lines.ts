// The summary's lines that follow the filter bar. The page adds up their figures, and fills them
// into the formats that `report` uses.
import type { CpuClock } from "../analysis/cpu-clock";
import type { Cost } from "../analysis/profile";
import type { Quality } from "../analysis/quality";
import { count, plural, seconds, share } from "../components/format";
import type { Line, Module, Recording } from "../data/recording";

export interface SummarySums {
  recording: Recording;
  cpu: Quality;
  waits: Quality;
  clock: CpuClock;
}

/** As printf does, for a format that has only %s and %%. */
function phrase({ recording }: SummarySums, name: string, ...values: string[]): string {
  return recording.judgements.phrases[name].replace(/%[s%]/g, (found) =>
    found === "%%" ? "%" : values.shift()!,
  );
}

function line(sums: SummarySums, label: string, text: string): Line {
  return { label: phrase(sums, label), text };
}

function linesOnCpuTime(sums: SummarySums): Line[] {
  const { cpu, clock, recording } = sums;
  const { counted, explained, unsampled } = clock;
  const sampled = cpu.stacks.weight;
  const total = sampled + unsampled;
  if (!total && !cpu.stacks.samples) return [];
  const modes = [cpu.user, cpu.kernel].map(({ weight }) => share(weight, total));
  const missed = unsampled ? phrase(sums, "PHRASE_UNSAMPLED", share(unsampled, total)) : "";
  const time = phrase(sums, "PHRASE_CPU_TIME", seconds(total), ...modes, missed);
  const unchecked = sampled - explained;
  const rest =
    unchecked > sampled / recording.judgements.uncheckedDivisor
      ? phrase(sums, "PHRASE_UNCHECKED", seconds(unchecked))
      : "";
  const percent = ((100 * explained) / counted).toFixed(1);
  const check = phrase(sums, "PHRASE_CPU_CLOCK", seconds(counted), percent, rest);
  return [
    line(sums, "LABEL_CPU_TIME", time),
    ...(counted ? [line(sums, "LABEL_CPU_CLOCK", check)] : []),
  ];
}

export function linesOnSamples(sums: SummarySums): Line[] {
  const { recordedSamples, hasWaits, loss } = sums.recording.metadata;
  const { samples } = sums.cpu.stacks;
  const ofCpu =
    samples === recordedSamples
      ? plural(samples, "sample")
      : phrase(sums, "PHRASE_SOME_SAMPLES", count(samples), count(recordedSamples));
  const all = hasWaits
    ? phrase(sums, "PHRASE_WITH_WAITS", ofCpu, count(sums.waits.stacks.samples))
    : ofCpu;
  return [line(sums, "LABEL_COLLECTED", all + loss), ...linesOnCpuTime(sums)];
}

interface Shares {
  samples: number;
  text: string;
}

function sharesOf(
  sums: SummarySums,
  whole: "stacks" | "frames",
  part: (quality: Quality) => Cost,
): Shares {
  const { cpu, waits } = sums;
  const [ofCpu, ofWaits] = [cpu, waits].map((each) => share(part(each).weight, each[whole].weight));
  const both = phrase(sums, "PHRASE_BOTH_SHARES", ofCpu, ofWaits);
  return {
    samples: part(cpu).samples + part(waits).samples,
    text: !waits[whole].samples ? ofCpu : cpu[whole].samples ? both : ofWaits,
  };
}

function linesOnCause(sums: SummarySums, label: string, shares: Shares, cause: string): Line[] {
  const text = phrase(sums, "PHRASE_CAUSE", shares.text, count(shares.samples), cause);
  return shares.samples ? [line(sums, label, text)] : [];
}

function linesOnStacks(sums: SummarySums): Line[] {
  return sums.recording.metadata.stackEnds.flatMap((cause, end) => {
    const shares = sharesOf(sums, "stacks", (each) => each.stacksByEnd.at(end));
    return end
      ? linesOnCause(sums, "LABEL_CUT", shares, cause)
      : line(sums, "LABEL_WHOLE_STACKS", shares.text);
  });
}

/** The heaviest first. */
function unnamedModules({ modules }: Recording, quality: Quality): (Cost & { entry: Module })[] {
  return modules
    .map((entry, module) => ({ entry, ...quality.unnamedByModule.at(module) }))
    .filter(({ samples }, module) => module && samples)
    .sort((one, other) => other.weight - one.weight || other.samples - one.samples);
}

function shortList(sums: SummarySums, items: string[]): string {
  const shown = items.slice(0, sums.recording.judgements.maxModulesInLine);
  const rest = items.length - shown.length;
  return shown.join(", ") + (rest ? phrase(sums, "PHRASE_MORE", count(rest)) : "");
}

function linesOnModules(sums: SummarySums, quality: Quality, label: string): Line[] {
  const items = unnamedModules(sums.recording, quality).map(
    ({ entry, weight }) => `${entry.name} (${share(weight, quality.frames.weight)})`,
  );
  return items.length ? [line(sums, label, shortList(sums, items))] : [];
}

function linesOfAdvice(sums: SummarySums): Line[] {
  const { recording, cpu, waits } = sums;
  const unnamed = [cpu, waits].flatMap((quality) => unnamedModules(recording, quality));
  const names = new Map<string, string[]>();
  for (const { name, advice } of new Set(unnamed.map(({ entry }) => entry))) {
    const text = recording.metadata.adviceOnNames[advice];
    if (text) names.set(text, [...(names.get(text) ?? []), name]);
  }
  return Array.from(names, ([text, list]) => ({
    label: "",
    text: phrase(sums, "PHRASE_ADVICE", shortList(sums, list), text),
  }));
}

function linesOnNames(sums: SummarySums): Line[] {
  const { recording, cpu, waits } = sums;
  const waitsLabel = cpu.stacks.samples ? "LABEL_UNNAMED_IN_WAITS" : "LABEL_UNNAMED_IN";
  return [
    line(sums, "LABEL_NAMED_FRAMES", sharesOf(sums, "frames", (each) => each.namedFrames).text),
    ...recording.metadata.unnamedCauses.flatMap((cause, at) => {
      const shares = sharesOf(sums, "frames", (each) => each.unnamedByCause.at(at));
      return linesOnCause(sums, "LABEL_UNNAMED", shares, cause);
    }),
    ...linesOnModules(sums, cpu, "LABEL_UNNAMED_IN"),
    ...linesOnModules(sums, waits, waitsLabel),
    ...linesOfAdvice(sums),
  ];
}

function linesOnGuesses(sums: SummarySums): Line[] {
  const frames = sharesOf(sums, "frames", (each) => each.guessedFrames);
  if (!frames.samples)
    return [line(sums, "LABEL_GUESSED_FRAMES", phrase(sums, "PHRASE_NO_GUESSES"))];
  const stacks = sharesOf(sums, "stacks", (each) => each.guessedStacks);
  const hasBoth = sums.cpu.stacks.samples && sums.waits.stacks.samples;
  const format = hasBoth ? "PHRASE_GUESSES_IN_BOTH" : "PHRASE_GUESSES";
  return [
    line(sums, "LABEL_GUESSED_FRAMES", phrase(sums, format, frames.text, stacks.text)),
    { label: "", text: sums.recording.metadata.adviceOnGuesses },
  ];
}

export function linesOnQuality(sums: SummarySums): Line[] {
  if (!sums.cpu.stacks.samples && !sums.waits.stacks.samples) return [];
  return [linesOnStacks, linesOnNames, linesOnGuesses].flatMap((lines) => lines(sums));
}
