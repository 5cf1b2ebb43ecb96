// The threads and their states along time.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { firstFrom, rangeOfSpan } from "../analysis/lanes";
import { hasWaits, hasWaitsInState } from "../analysis/metrics";
import { threadStatesOf, type ThreadStates } from "../analysis/threads";
import { STATES } from "../components/colours";
import { timeColumn } from "../components/columns";
import { duration, threadName } from "../components/format";
import { Grid, type Column } from "../components/grid";
import { Legend } from "../components/legend";
import { Axis } from "../components/time";
import { Toolbar } from "../components/toolbar";
import type { Range } from "../data/recording";
import { rowFrom } from "../state";
import { useViewModel, type ViewModel } from "../view-model";
import { SampleDetails, WaitDetails, toWaker } from "./timeline-details";
import { Lane } from "./timeline-lane";

type Row = ThreadStates & { key: string };

const format = (time: number): string => (time < 1 ? "" : duration(time));

/** By task, what to point out: the chosen wait and the moment of its waker, or the sample. */
function marksOf({ recording }: ViewModel, span: number, sample: number): Map<number, Range> {
  const { causes, spans, cpu, threads } = recording;
  const moment = (time: number): Range => ({ from: time, to: time });
  if (span < 0)
    return new Map(
      sample < 0 ? [] : [[threads[cpu.thread[sample]].task, moment(cpu.time[sample])]],
    );
  const [cause, range] = [spans.cause[span], rangeOfSpan(recording, span)];
  const marks = new Map([[threads[causes.thread[cause]].task, range]]);
  const waker = threads[causes.waker[cause]].task;
  return marks.has(waker) ? marks : marks.set(waker, moment(range.to));
}

/** To the lane's next wait, or without waits its next sample. */
function stepAlong(
  model: ViewModel,
  task: number,
  step: number,
  span: number,
  sample: number,
): void {
  const { recording, range, lanes } = model;
  const byWaits = lanes().spans[task].length > 0;
  const [lane, { time }, chosen] = byWaits
    ? [lanes().spans[task], recording.spans, span]
    : [lanes().cpu[task], recording.cpu, sample];
  const at = lane.indexOf(chosen);
  const next = at < 0 ? Math.min(firstFrom(lane, time, range.from), lane.length - 1) : at + step;
  if (next >= 0 && next < lane.length)
    model.replace({
      lane: String(task),
      wait: "",
      sample: "",
      [byWaits ? "wait" : "sample"]: String(lane[next]),
    });
}

export function Timeline(): JSX.Element {
  const model = useViewModel();
  const { recording, selection, state } = model;
  const { threads } = recording;
  const withWaits = useMemo(() => hasWaits(recording), [recording]);
  const span = rowFrom(state.wait, recording.spans.rows);
  const sample = rowFrom(state.sample, recording.cpu.rows);
  const marks = marksOf(model, span, sample);
  const current = state.lane || String([...marks.keys()].at(0) ?? "");
  const states = useMemo(() => threadStatesOf(selection, model.waits()), [selection]);
  const rows = useMemo(() => {
    // A waker outside the target has no samples of its own, and still gets a lane to be shown in.
    const missing = [...marks.keys()].filter(
      (task) => task && !states.some((row) => row.task === task),
    );
    const blanks = missing.map((task) => ({ task, running: 0, ready: 0, blocked: 0, idle: 0 }));
    return [...states, ...blanks].map((row) => ({ ...row, key: String(row.task) }));
  }, [states, span]);
  const legend = useMemo(() => {
    const hasGc = hasWaitsInState(recording, "gc");
    return Object.values(STATES).filter((each) =>
      withWaits ? each !== STATES.gc || hasGc : each === STATES.running,
    );
  }, [recording]);
  const offCpu: Column<Row>[] = [
    timeColumn("ready_seconds", "Ready", (row) => row.ready, format),
    timeColumn("waiting_seconds", "Blocked", (row) => row.blocked - row.idle, format),
  ];
  const name: Column<Row> = {
    key: "tid",
    title: "Thread",
    width: 200,
    isText: true,
    value: ({ task }) => threads[task].tid,
    show: ({ task }) => (
      <span title={`In ${threads[task].process} (${threads[task].pid})`}>
        {threadName(threads[task])}
      </span>
    ),
  };
  const lane: Column<Row> = {
    key: "lane",
    title: <Axis range={model.range} />,
    value: ({ task }) => task,
    show: ({ task }) => <Lane task={task} mark={marks.get(task)} />,
  };
  const keys = withWaits
    ? "← and → step through waits, and Enter follows the waker."
    : "← and → step through samples.";
  return (
    <>
      <Toolbar hint={`Drag to choose a range, or click for a stack. ${keys}`}>
        <Legend items={legend} />
      </Toolbar>
      <div class="split timeline">
        <Grid<Row>
          label="Threads"
          rows={rows}
          columns={[
            name,
            timeColumn("running_seconds", "Running", (row) => row.running, format),
            ...(withWaits ? offCpu : rows.some(({ ready }) => ready) ? [offCpu[0]] : []),
            lane,
          ]}
          current={current}
          onCurrent={(row) => model.replace({ lane: row.key })}
          onStep={(row, step) => stepAlong(model, row.task, step, span, sample)}
          onEnter={() => span >= 0 && model.go(toWaker(model, span) ?? {})}
        />
        {marks.size > 0 && (
          <aside aria-label="Details" aria-live="polite">
            <button class="close" onClick={() => model.go({ wait: "", sample: "" })}>
              Close
            </button>
            {span >= 0 ? <WaitDetails span={span} /> : <SampleDetails sample={sample} />}
          </aside>
        )}
      </div>
    </>
  );
}
