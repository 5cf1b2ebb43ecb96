// Instructions per cycle, miss rates and the top-down split, as in src/analysis/counters/event_ratios.c.
import type { Recording } from "../data/recording";
import type { Cost } from "./profile";

export const RATIOS = [
  { key: "ipc", title: "IPC", hint: "Instructions per cycle" },
  { key: "cache_mpki", title: "Cache/ki", hint: "Cache misses per 1,000 instructions" },
  { key: "branch_mpki", title: "Branch/ki", hint: "Branch misses per 1,000 instructions" },
  { key: "retiring_percent", title: "Retiring %", hint: "Slots that did useful work" },
  { key: "bad_speculation_percent", title: "Bad spec. %", hint: "Slots lost to wrong guesses" },
  { key: "front_end_percent", title: "Front end %", hint: "Slots with no instruction to take" },
  { key: "back_end_percent", title: "Back end %", hint: "Slots that waited for memory or a unit" },
];

const MIN_SAMPLES = 100;
const MIN_DIVIDEND_SAMPLES = 25;
const MAX_STEP_OF_SLOTS = 0.05;
const MAX_STEP_PER_THOUSAND = 0.1;
const OLD_WIDTH = 4;
const ICE_LAKE_WIDTH = 5;

/** Undefined if the recording lacks its events, and null if the samples are too few. */
export type Ratio = number | null | undefined;

interface Operand {
  /** NaN unless it was counted. */
  count: number;
  samples: number;
  /** What one sample stands for. */
  step: number;
  wasWanted: boolean;
}

type Operands = (name: string) => Operand;

function divide(dividend: Operand, divisor: Operand, unit: number): Ratio {
  if (isNaN(dividend.count + divisor.count)) return undefined;
  const isSure =
    divisor.samples >= MIN_SAMPLES &&
    (dividend.samples >= MIN_DIVIDEND_SAMPLES ||
      1000 * dividend.step <= MAX_STEP_PER_THOUSAND * divisor.count);
  return isSure ? (unit * dividend.count) / divisor.count : null;
}

function splitOf(operand: Operands): Ratio[] {
  let coarsestStep = 0;
  const slotsOf = (name: string, factor = 1): number => {
    coarsestStep = Math.max(coarsestStep, factor * operand(name).step);
    return factor * operand(name).count;
  };
  const optional = (name: string, factor = 1): number =>
    operand(name).wasWanted ? slotsOf(name, factor) : 0;
  let { count: slots, samples } = operand("TOPDOWN.SLOTS_P");
  let frontEnd = slotsOf("IDQ_UOPS_NOT_DELIVERED.CORE");
  let retiring, backEnd;
  if (operand("TOPDOWN.SLOTS_P").wasWanted) {
    retiring = slotsOf("UOPS_RETIRED.SLOTS");
    frontEnd -= optional("INT_MISC.UOP_DROPPING");
    backEnd = slotsOf("TOPDOWN.BACKEND_BOUND_SLOTS");
    backEnd += optional("INT_MISC.CLEARS_COUNT", ICE_LAKE_WIDTH);
  } else {
    slots = OLD_WIDTH * operand("cycles").count;
    samples = operand("cycles").samples;
    let recovery;
    if (operand("INT_MISC.RECOVERY_CYCLES_ANY").wasWanted) {
      const reference = operand("CPU_CLK_UNHALTED.REF_XCLK");
      const alone = operand("CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE");
      slots *= (1 + Math.min(1, alone.count / Math.max(1, reference.count))) / 2;
      samples = Math.min(samples, reference.samples * OLD_WIDTH);
      recovery = slotsOf("INT_MISC.RECOVERY_CYCLES_ANY", OLD_WIDTH / 2);
    } else {
      recovery = slotsOf("INT_MISC.RECOVERY_CYCLES", OLD_WIDTH);
    }
    retiring = slotsOf("UOPS_RETIRED.RETIRE_SLOTS");
    backEnd = slots - frontEnd - slotsOf("UOPS_ISSUED.ANY") - recovery;
  }
  const rest = slots - retiring - frontEnd - backEnd;
  const isSure = samples >= MIN_SAMPLES && coarsestStep <= MAX_STEP_OF_SLOTS * slots;
  return [retiring, rest, frontEnd, backEnd].map((part) =>
    isNaN(rest) ? undefined : isSure ? 100 * Math.min(Math.max(part / slots, 0), 1) : null,
  );
}

/** Gives the function from the costs of all events to their ratios, in the order of RATIOS. */
export function ratiosFor({ events, counts, strings }: Recording): (costs: Cost[]) => Ratio[] {
  const numbers = new Map(Array.from(events.name, (name, at) => [strings[name].toLowerCase(), at]));
  const totals = Array.from(events.name, () => ({ weight: 0, samples: 0 }));
  counts.event.forEach((event, row) => {
    totals[event].weight += counts.weight[row];
    totals[event].samples++;
  });
  return (costs) => {
    const operand: Operands = (name) => {
      const event = numbers.get(name.toLowerCase());
      if (event === undefined || events.unknown[event])
        return { count: NaN, samples: 0, step: 0, wasWanted: event !== undefined };
      const { weight, samples } = costs[event];
      const typical = samples ? costs[event] : totals[event];
      return {
        count: weight,
        samples,
        step: typical.weight / typical.samples || 0,
        wasWanted: true,
      };
    };
    const instructions = operand("instructions");
    return [
      divide(instructions, operand("cycles"), 1),
      divide(operand("cache-misses"), instructions, 1000),
      divide(operand("branch-misses"), instructions, 1000),
      ...splitOf(operand),
    ];
  };
}
