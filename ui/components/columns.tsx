// The columns and names that several views share.
import type { ComponentChildren, JSX } from "preact";
import type { Metric } from "../analysis/metrics";
import { moduleOf } from "../data/recording";
import type { Change } from "../state";
import { useViewModel, type ViewModel } from "../view-model";
import { swatchOfCode } from "./colours";
import { count, seconds, share } from "./format";
import type { Column } from "./grid";
import { Dot } from "./legend";

/** In a grid, Enter stands for a row's link, so Tab need not stop at each. */
export function RowLink(props: { to: Change; children: ComponentChildren }): JSX.Element {
  return (
    <a href={useViewModel().href(props.to)} tabIndex={-1}>
      {props.children}
    </a>
  );
}

export const toCallers = (fn: number, metric?: string): Change => ({
  view: "callers",
  fn: String(fn),
  ...(metric && { metric }),
});

interface Named {
  fn: number;
  inlined?: boolean;
}

export function FunctionName({ fn, inlined, to }: Named & { to?: Change }): JSX.Element {
  const { recording } = useViewModel();
  const module = moduleOf(recording, fn);
  const { name } = recording.functions[fn];
  return (
    <>
      <Dot {...swatchOfCode(recording, module.kind)} />
      <RowLink to={to ?? toCallers(fn)}>{name}</RowLink>
      {inlined && <span class="tag">inlined</span>}
      <span class="aside" data-key="module" data-value={module.name} title={module.path}>
        {!name.startsWith(module.name) && module.name}
      </span>
    </>
  );
}

export function functionColumn({ recording }: ViewModel, title = "Function"): Column<Named> {
  return {
    key: "function",
    title,
    value: ({ fn }) => recording.functions[fn].name,
    show: ({ fn, inlined }) => <FunctionName fn={fn} inlined={inlined} />,
  };
}

export function amountOf({ isTime, unit }: Metric, weight: number): string {
  if (isTime) return seconds(weight);
  return unit === "count" ? count(weight) : `${count(weight)} ${unit}`;
}

type Figure<Row> = (row: Row) => number | null;

export function numberColumn<Row>(
  key: string,
  title: string,
  value: Figure<Row>,
  format = count,
  width = 84,
): Column<Row> {
  return { key, title, width, value, show: (row) => format(value(row)!) };
}

/** `time` gives nanoseconds. */
export function timeColumn<Row>(
  key: string,
  title: string,
  time: Figure<Row>,
  format = seconds,
): Column<Row> {
  const value = (row: Row): number | null => {
    const nanoseconds = time(row);
    return nanoseconds && nanoseconds / 1e9;
  };
  return { key, title, width: 84, value, show: (row) => format(time(row)!) };
}

export function shareColumn<Row>(
  key: string,
  title: string,
  weight: Figure<Row>,
  whole: number,
): Column<Row> {
  const value = (row: Row): number | null => {
    const part = weight(row);
    return part && (100 * part) / whole;
  };
  const show = (row: Row): JSX.Element => (
    <span class={weight(row) ? "bar" : "bar none"} style={{ "--share": `${value(row)}%` }}>
      {share(weight(row)!, whole)}
    </span>
  );
  return { key, title, width: 92, value, show };
}

/** A share of the profile, and the same in the metric's unit. */
export function weightColumns<Row>(
  { metric, profile }: ViewModel,
  prefix: string,
  title: string,
  weight: Figure<Row>,
): Column<Row>[] {
  return [
    shareColumn(`${prefix}percent`, title, weight, profile().whole.weight),
    metric.isTime
      ? timeColumn(`${prefix}seconds`, "Time", weight)
      : numberColumn(
          `${prefix}count`,
          metric.unit[0].toUpperCase() + metric.unit.slice(1),
          weight,
          count,
          116,
        ),
  ];
}

export function textColumn<Row>(
  key: string,
  title: string,
  value: (row: Row) => string | null,
  width?: number,
): Column<Row> {
  return { key, title, width, isText: true, value, show: value };
}
