// Each function's own events, and their ratios.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { once } from "../analysis/branches";
import { eventsOf } from "../analysis/events";
import { RATIOS, ratiosFor } from "../analysis/ratios";
import { functionColumn, numberColumn, shareColumn, toCallers } from "../parts/columns";
import { count } from "../parts/format";
import { Search, matcherOf } from "../parts/frame";
import { Grid, type Column } from "../parts/grid";
import { Toolbar } from "../parts/toolbar";
import { useScene } from "../scene";

export function Events(): JSX.Element {
  const scene = useScene();
  const { recording, selection, skeleton, state } = scene;
  const { events, strings } = recording;
  const ratiosOf = useMemo(() => ratiosFor(recording), [recording]);
  const sums = useMemo(() => eventsOf(selection, skeleton), [selection, skeleton]);
  const rows = useMemo(() => {
    const matches = matcherOf(state.search);
    return sums.rows
      .filter(({ fn }) => matches(recording.functions[fn].name))
      .map((row) => ({ ...row, key: String(row.fn), ratios: once(() => ratiosOf(row.events)) }));
  }, [sums, state.search]);
  type Row = (typeof rows)[number];

  const overall = ratiosOf(sums.all.events);
  const ratios = RATIOS.map((ratio, at) => ({ ...ratio, at })).filter(
    ({ at }) => overall[at] !== undefined,
  );
  const spell = (key: string) => (value: number) => value.toFixed(key.endsWith("percent") ? 0 : 2);
  // The split takes the room of the counts that it is made of.
  const shown = Array.from(events.name, (name, at) => ({ name: strings[name], at })).filter(
    ({ at }) => !recording.facts.judgements.events[at].isReplaced,
  );
  const columns: Column<Row>[] = [
    shareColumn("self_percent", "CPU", (row) => row.cpu, sums.all.cpu),
    ...ratios.map(({ key, title, hint, at }) => ({
      ...numberColumn<Row>(
        key,
        title,
        (row) => row.ratios()[at] ?? null,
        spell(key),
        16 + 7 * Math.max(title.length, 5),
      ),
      hint,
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
        {ratios.map(({ key, title, hint, at }) => (
          <div key={key} title={hint}>
            <dt>{title}</dt>
            <dd>{overall[at] === null ? "too few samples" : spell(key)(overall[at]!)}</dd>
          </div>
        ))}
        {shown.map(({ name, at }) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>
              {strings[events.unknown[at]] ||
                count(sums.all.events[at].weight + sums.unsampled[at])}
            </dd>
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
        <Search {...scene} />
      </Toolbar>
      <Grid
        label="Events"
        rows={rows}
        columns={[{ ...functionColumn(scene), width: 360, isText: true }, ...columns]}
        onEnter={({ fn }) => scene.go(toCallers(fn))}
      />
    </>
  );
}
