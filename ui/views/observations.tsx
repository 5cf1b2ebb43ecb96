// Facts of the filtered samples that no table of the summary shows. None of them is a fault.
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { edgesOf } from "../analysis/calls";
import { eventsOf } from "../analysis/events";
import { evaluateRatio } from "../analysis/formula";
import { threadStatesOf } from "../analysis/threads";
import { toCallers } from "../components/columns";
import { count, plural, share, threadName } from "../components/format";
import type { Change } from "../state";
import { useViewModel, type ViewModel } from "../view-model";

interface Observation {
  text: ComponentChildren;
  link: Change;
}

type Observer = (model: ViewModel) => Observation | undefined;

const name = ({ recording }: ViewModel, fn: number): JSX.Element => (
  <code>{recording.functions[fn].name}</code>
);

const busyThreads: Observer = ({ selection, waits, recording }) => {
  const threads = threadStatesOf(selection, waits()).filter((row) => row.running);
  const [first] = threads.sort((one, other) => other.running - one.running);
  if (!first) return undefined;
  const length = selection.ranges.reduce((sum, { from, to }) => sum + to - from, 0);
  const cpus = threads.reduce((sum, { running }) => sum + running, 0) / length;
  return {
    text: (
      <>
        {plural(threads.length, "thread")} kept{" "}
        <b>{cpus < 0.01 ? "under 0.01" : cpus.toFixed(2)} CPUs</b> busy.
        {threads.length > 1 && (
          <>
            {" "}
            The busiest, <code>{threadName(recording.threads[first.task])}</code>, ran for{" "}
            {share(first.running, length)} of the time.
          </>
        )}
      </>
    ),
    link: { view: "timeline", lane: String(first.task) },
  };
};

const mostCalls: Observer = (model) => {
  const [edge] = edgesOf(model.selection);
  return (
    edge && {
      text: (
        <>
          The most frequent call is of {name(model, edge.callee)} by {name(model, edge.caller)}:{" "}
          <b>{count(edge.calls)}</b> times.
        </>
      ),
      link: { view: "calls" },
    }
  );
};

const mostEvents: Observer = (model) => {
  const { recording, selection, tree, metrics } = model;
  if (!recording.events.rows) return undefined;
  const { rows, all, totals } = eventsOf(selection, tree);
  const ratio = recording.judgements.ratios.find(({ key }) => key === "ipc");
  const ipc = ratio && evaluateRatio(recording.judgements, ratio, totals);
  const event = all.events.findIndex(({ weight }) => weight);
  if (event < 0) return undefined;
  const first = rows.reduce((a, b) => (b.events[event].weight > a.events[event].weight ? b : a));
  const metric = metrics.find((each) => each.rows === "counts" && each.event === event);
  return {
    text: (
      <>
        {ipc ? (
          <>
            The code ran <b>{ipc.toFixed(ratio.decimals)}</b> {ratio.description.toLowerCase()}
            .{" "}
          </>
        ) : (
          ""
        )}
        {name(model, first.fn)} has the most {recording.strings[recording.events.name[event]]}:{" "}
        <b>{share(first.events[event].weight, all.events[event].weight)}</b>.
      </>
    ),
    link: metric ? toCallers(first.fn, metric.key) : { view: "events" },
  };
};

export function Observations(): JSX.Element | null {
  const model = useViewModel();
  const observations = useMemo(
    () => [mostCalls, mostEvents, busyThreads].flatMap((observe) => observe(model) ?? []),
    [model.selection, model.tree],
  );
  if (!observations.length) return null;
  return (
    <section>
      <h2>Observations</h2>
      <ul class="sentences observations">
        {observations.map(({ text, link }, at) => (
          <li key={at}>
            <a href={model.href({ search: "", ...link })}>
              <span>{text}</span>
            </a>
          </li>
        ))}
      </ul>
    </section>
  );
}
