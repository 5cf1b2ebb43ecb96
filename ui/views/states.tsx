// What each thread was doing at the recording's end, as `dump` gives it.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { STATES } from "../components/colours";
import { timeColumn } from "../components/columns";
import { duration, threadName } from "../components/format";
import { Grid, type Column } from "../components/grid";
import { Dot } from "../components/legend";
import { Toolbar } from "../components/toolbar";
import type { Change } from "../state";
import { useViewModel } from "../view-model";
import { Stack } from "./timeline-details";

interface Row {
  /** Its thread's task. */
  key: string;
  at: number;
}

export function States(): JSX.Element {
  const { recording, selection, state, href, replace, go } = useViewModel();
  const { states, threads, strings, functions, judgements } = recording;
  const keyOf = (thread: number): string => String(threads[thread].task);
  const rows = useMemo(
    () =>
      Array.from(states.thread, (thread, at) => ({ key: keyOf(thread), at })).filter(
        ({ at }) => selection.threads[states.thread[at]] && selection.nodes[states.node[at]],
      ),
    [selection],
  );
  const chosen = rows.find(({ key }) => key === state.lane) ?? rows.at(0);
  const nameOf = (thread: number): string => threadName(threads[thread]);
  const textOf = ({ at }: Row): string =>
    strings[states.text[at]] + (states.owner[at] ? `, held by ${nameOf(states.owner[at])}` : "");
  const colourOf = ({ at }: Row): keyof typeof STATES => {
    if (states.running[at]) return "running";
    return states.idle[at] ? "idle" : judgements.waitKinds[states.kind[at]].state;
  };
  const text = (
    key: string,
    title: string,
    width: number,
    value: (row: Row) => string,
  ): Column<Row> => ({ key, title, width, isText: true, value, show: value });
  const toOwner = ({ at }: Row): Change => ({
    lane: keyOf(states.owner[at]),
    process: "",
    thread: "",
  });
  return (
    <>
      <Toolbar hint="Each thread at the recording's end. Enter follows a lock to its owner." />
      <div class="split timeline">
        <Grid<Row>
          label="States"
          rows={rows}
          columns={[
            text("thread", "Thread", 170, ({ at }) => nameOf(states.thread[at])),
            timeColumn(
              "seconds",
              "At least",
              ({ at }) =>
                states.running[at] || states.length[at] < 1e6 ? null : states.length[at],
              duration,
            ),
            text("function", "Function", 190, ({ at }) => functions[states.site[at]].name),
            {
              key: "state",
              title: "State",
              value: textOf,
              show: (row) => (
                <>
                  <Dot {...STATES[colourOf(row)]} />
                  {textOf(row)}
                </>
              ),
            },
          ]}
          current={chosen?.key}
          onCurrent={({ key }) => replace({ lane: key })}
          onEnter={(row) => states.owner[row.at] > 0 && go(toOwner(row))}
        />
        {chosen && (
          <aside aria-label="Details" aria-live="polite">
            <h2>{nameOf(states.thread[chosen.at])}</h2>
            <p>
              {strings[states.text[chosen.at]]}
              {states.owner[chosen.at] > 0 && (
                <>
                  , held by{" "}
                  <a class="waker" href={href(toOwner(chosen))}>
                    {nameOf(states.owner[chosen.at])}
                  </a>
                </>
              )}
            </p>
            <Stack node={states.node[chosen.at]} site={states.site[chosen.at]} />
          </aside>
        )}
      </div>
    </>
  );
}
