// The findings, and how far to trust them.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { cpuClockOf } from "../analysis/cpu-clock";
import { qualityOfCpu, qualityOfWaits } from "../analysis/quality";
import { count, instant } from "../components/format";
import type { Line, Recording } from "../data/recording";
import { useViewModel } from "../view-model";
import { FunctionTable } from "./bottom-up";
import { findingsOf } from "./findings";
import { linesOnQuality, linesOnSamples } from "./summary-lines";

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

export function Summary(): JSX.Element {
  const model = useViewModel();
  const { recording, metric } = model;
  const findings = useMemo(() => findingsOf(model), [model.selection, model.tree]);
  const sums = useMemo(
    () => ({
      recording,
      cpu: qualityOfCpu(model.selection),
      waits: qualityOfWaits(recording, model.waits().waits),
      clock: cpuClockOf(model.selection),
    }),
    [model.selection],
  );
  const run = [...recording.metadata.run, ...linesOnSamples(sums)];
  return (
    <div class="summary">
      <div>
        <section>
          <h2>Findings</h2>
          {!findings.length && <p class="empty">Nothing here passes the filters.</p>}
          <ul class="findings">
            {findings.map(({ text, evidence }, at) => (
              <li key={at}>
                <a href={model.href({ search: "", ...evidence })}>
                  <span>{text}</span>
                </a>
              </li>
            ))}
          </ul>
          {warningsOf(recording).map((warning, at) => (
            <p key={at} class="notice">
              {warning}
            </p>
          ))}
        </section>
        <section>
          <h2>Top functions by {metric.noun}</h2>
          <FunctionTable limit={TOP_FUNCTIONS} />
        </section>
      </div>
      <div>
        <LineList title="Recording" lines={[...run, ...scopeOf(recording)]} />
        <LineList title="Stack quality" lines={linesOnQuality(sums)} />
        <LineList title="The machine's share" lines={recording.metadata.share} />
      </div>
      <div class="wide">
        <LineList title="Collection log" lines={logOf(recording)} />
      </div>
    </div>
  );
}
