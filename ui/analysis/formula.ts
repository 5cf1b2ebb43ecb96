// Evaluates the formulas of ratios, which src/analysis/counters/event_ratios.c declares.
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

/** `costs` is by event. The result is null if the samples are too few. */
export function evaluateRatio({ events }: Judgements, ratio: Ratio, costs: Cost[]): number | null {
  const evaluate = (formula: Formula): number => {
    if (typeof formula === "number") return formula;
    switch (formula[0]) {
      case "count":
        return costs[formula[1]].weight;
      case "samples":
        return costs[formula[1]].samples;
      case "period": {
        const { weight, samples } = costs[formula[1]];
        return samples ? weight / samples : events[formula[1]].meanPeriod;
      }
      default: {
        const [operator, ...operands] = formula;
        return operands.map(evaluate).reduce(OPERATORS[operator]);
      }
    }
  };
  return evaluate(ratio.hasEnoughSamples) ? evaluate(ratio.value) : null;
}
