// The findings and the user's code, and how far to trust them.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { cpuClockOf } from "../analysis/cpu-clock";
import { qualityOfCpu, qualityOfWaits } from "../analysis/quality";
import { count, instant } from "../components/format";
import type { Line, Recording } from "../data/recording";
import { isFiltered } from "../state";
import { useViewModel } from "../view-model";
import { FunctionTable } from "./bottom-up";
import { Findings } from "./findings";
import { Observations } from "./observations";
import { linesOnQuality, linesOnSamples } from "./summary-lines";
import { UserCode } from "./user-code";

const TOP_FUNCTIONS = 8;
const MAX_LOG_LINES = 1000;

function LineList({ title, lines }: { title: string; lines: Line[] }): JSX.Element | null {
  if (!lines.length) return null;
  return (
    <section>
      <h2>{title}</h2>
      <dl class="facts">
        {lines.map(({ label, text }, at) => (
          <div key={at}>
            <dt>{label}</dt>
            <dd>{text}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}

function logOf({ metadata, strings, judgements }: Recording): Line[] {
  const lines = metadata.log.slice(0, MAX_LOG_LINES).map(({ time, level, message }) => ({
    label: `${(time / 1e9).toFixed(3)} s`,
    text: judgements.logPrefixes[level] + strings[message],
  }));
  const rest = metadata.log.length - lines.length;
  return rest
    ? [...lines, { label: "", text: `and ${count(rest)} more, which report --view log shows` }]
    : lines;
}

function warningsOf({ metadata, strings }: Recording): string[] {
  return [
    ...(metadata.damage
      ? [`The recording is incomplete, so this is its intact part: ${strings[metadata.damage]}`]
      : []),
    ...metadata.distortions.map(({ text }) => text),
    // The line without a label points to the log, which this view shows too.
    ...metadata.warnings.filter(({ label }) => label).map(({ text }) => text),
  ];
}

function scopeOf({ metadata, strings, whole }: Recording): Line[] {
  const times = metadata.times.map(
    ({ from, to }) => `--time ${instant(from)}:${instant(Math.min(to, whole.to))}`,
  );
  const flags = [...metadata.filters.map((flag) => strings[flag]), ...times];
  return flags.length ? [{ label: "Holds only", text: flags.join(" ") }] : [];
}

/** The filtered measures of quality are added up only once they are opened. */
function Measures(): JSX.Element {
  const { recording, selection, waits } = useViewModel();
  const sums = useMemo(
    () => ({
      recording,
      cpu: qualityOfCpu(selection),
      waits: qualityOfWaits(recording, waits().waits),
      clock: cpuClockOf(selection),
    }),
    [selection],
  );
  return (
    <>
      <LineList title="Samples" lines={[...linesOnSamples(sums), ...recording.metadata.missed]} />
      <LineList title="Stack quality" lines={linesOnQuality(sums)} />
      <LineList title="The machine's share" lines={recording.metadata.share} />
      <LineList title="Collection log" lines={logOf(recording)} />
    </>
  );
}

function Code(): JSX.Element | null {
  const { recording, metric, frames, state } = useViewModel();
  const { metadata, judgements } = recording;
  const isAsWritten = !isFiltered(state) && frames === judgements.frameModes[metadata.frames];
  if (metric.key === "cpu" && !recording.cpu.rows) return null;
  return metric.key === "cpu" && isAsWritten ? (
    <section>
      <h2>Your code, with the library code that it calls</h2>
      <UserCode />
    </section>
  ) : (
    <section>
      <h2>Top functions by {metric.noun}</h2>
      <FunctionTable limit={TOP_FUNCTIONS} />
    </section>
  );
}

export function Summary(): JSX.Element {
  const { recording, state, replace } = useViewModel();
  const { run, quality } = recording.metadata;
  const isOpen = state.group === "details";
  return (
    <div class="summary">
      <div>
        <Findings />
        <Code />
        <Observations />
      </div>
      <div>
        <LineList title="Recording" lines={[...run, ...scopeOf(recording), ...quality]} />
        {warningsOf(recording).map((warning, at) => (
          <p key={at} class="notice">
            {warning}
          </p>
        ))}
        <button
          class="more"
          aria-expanded={isOpen}
          onClick={() => replace({ group: isOpen ? "" : "details" })}
        >
          {isOpen ? "Hide" : "Show"} the measures of quality and the log
        </button>
        {isOpen && (
          <div class="measures">
            <Measures />
          </div>
        )}
      </div>
    </div>
  );
}
