// Evaluates the formulas that src/analysis/counters/event_ratios.c declares.
import type { Formula, Judgements, Operator, Ratio } from "../data/judgements";
import type { Cost } from "./profile";

const OPERATORS: Record<Operator, (left: number, right: number) => number> = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => (right ? left / right : 0),
  min: (left, right) => Math.min(left, right),
  max: (left, right) => Math.max(left, right),
  ">=": (left, right) => Number(left >= right),
};

type Evaluator = (costs: Cost[]) => number;

export function compile(judgements: Judgements, formula: Formula): Evaluator {
  if (typeof formula === "number") return () => formula;
  switch (formula[0]) {
    case "count":
      return (costs) => costs[formula[1]].weight;
    case "samples":
      return (costs) => costs[formula[1]].samples;
    case "period":
      return (costs) => {
        const { weight, samples } = costs[formula[1]];
        return samples ? weight / samples : judgements.events[formula[1]].meanPeriod;
      };
    default: {
      const [operator, ...operands] = formula;
      const apply = OPERATORS[operator];
      return operands
        .map((operand) => compile(judgements, operand))
        .reduce((left, right) => (costs) => apply(left(costs), right(costs)));
    }
  }
}

/** `costs` is by event. The result is null if the samples are too few. */
export function evaluateRatio(judgements: Judgements, ratio: Ratio, costs: Cost[]): number | null {
  const evaluate = (formula: Formula): number => compile(judgements, formula)(costs);
  return evaluate(ratio.hasEnoughSamples) ? evaluate(ratio.value) : null;
}
