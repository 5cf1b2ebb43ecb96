// Each function's own events, and their ratios.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { once } from "../analysis/collections";
import { eventsOf } from "../analysis/events";
import { evaluateRatio } from "../analysis/formula";
import type { Cost } from "../analysis/profile";
import { functionColumn, numberColumn, shareColumn, toCallers } from "../components/columns";
import { count } from "../components/format";
import { Grid, type Column } from "../components/grid";
import { Search, matcherOf } from "../components/search";
import { Toolbar } from "../components/toolbar";
import { useViewModel } from "../view-model";

export function Events(): JSX.Element {
  const model = useViewModel();
  const { recording, selection, tree, state } = model;
  const { events, strings, judgements } = recording;
  const { ratios } = judgements;
  const ratiosOf = (costs: Cost[]): (number | null)[] =>
    ratios.map((ratio) => evaluateRatio(judgements, ratio, costs));
  const sums = useMemo(() => eventsOf(selection, tree), [selection, tree]);
  const rows = useMemo(() => {
    const matches = matcherOf(state.search);
    return sums.rows
      .filter(({ fn }) => matches(recording.functions[fn].name))
      .map((row) => ({ ...row, key: String(row.fn), ratios: once(() => ratiosOf(row.events)) }));
  }, [sums, state.search]);
  type Row = (typeof rows)[number];

  const overall = ratiosOf(sums.totals);
  const shown = Array.from(events.name, (name, at) => ({ name: strings[name], at })).filter(
    ({ at }) => !judgements.events[at].isReplaced,
  );
  const columns: Column<Row>[] = [
    shareColumn("self_percent", "CPU", (row) => row.cpu.weight, sums.all.cpu.weight),
    ...ratios.map(({ key, title, description, decimals }, at) => ({
      ...numberColumn<Row>(
        key,
        title,
        (row) => row.ratios()[at],
        (value) => value.toFixed(decimals),
        16 + 7 * Math.max(title.length, 5),
      ),
      hint: description,
    })),
    ...shown
      .filter(({ at }) => !events.unknown[at])
      .map(({ name, at }) =>
        numberColumn<Row>(name, name, (row) => row.events[at].weight, count, 132),
      ),
  ];
  return (
    <>
      <dl class="figures">
        {ratios.map(({ key, title, description, decimals }, at) => (
          <div key={key} title={description}>
            <dt>{title}</dt>
            <dd data-key={key} data-value={overall[at] ?? undefined}>
              {overall[at]?.toFixed(decimals) ?? "too few samples"}
            </dd>
          </div>
        ))}
        {shown.map(({ name, at }) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{strings[events.unknown[at]] || count(sums.totals[at].weight)}</dd>
          </div>
        ))}
      </dl>
      <Toolbar
        hint={
          ratios.length
            ? "Each function's own events. A blank ratio has too few samples."
            : "Set Functions to User only to see which of your code causes the kernel's events."
        }
      >
        <Search {...model} />
      </Toolbar>
      <Grid
        label="Events"
        rows={rows}
        columns={[{ ...functionColumn(model), width: 360, isText: true }, ...columns]}
        onEnter={({ fn }) => model.go(toCallers(fn))}
      />
    </>
  );
}
