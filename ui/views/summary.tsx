// The findings, and how far to trust them.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { cpuClockOf } from "../analysis/cpu-clock";
import { qualityOfCpu, qualityOfWaits } from "../analysis/quality";
import type { Line, Recording } from "../data/recording";
import { count, instant } from "../parts/format";
import { useScene } from "../scene";
import { FunctionTable } from "./bottom-up";
import { findingsOf } from "./findings";
import { linesOnQuality, linesOnSamples } from "./summary-lines";

const TOP_FUNCTIONS = 8;
const LEVELS = ["", "Warning: ", "Error: "];
const MAX_LOGGED = 1000;
const MAX_WARNINGS = 3;

function Facts({ title, lines }: { title: string; lines: Line[] }): JSX.Element | null {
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

function logOf({ facts, strings }: Recording): Line[] {
  const lines = facts.log.slice(0, MAX_LOGGED).map(({ time, level, message }) => ({
    label: `${(time / 1e9).toFixed(3)} s`,
    text: LEVELS[level] + strings[message],
  }));
  const rest = facts.log.length - lines.length;
  return rest
    ? [...lines, { label: "", text: `and ${count(rest)} more, which report --view log shows` }]
    : lines;
}

function warningsOf({ facts, strings }: Recording): string[] {
  const logged = facts.log.filter(({ level }) => level).sort((a, b) => b.level - a.level);
  return [
    ...(facts.damage
      ? [`The recording is incomplete, so this is its intact part: ${strings[facts.damage]}`]
      : []),
    ...facts.distortions.map(({ text }) => text),
    ...logged.slice(0, MAX_WARNINGS).map(({ message }) => strings[message]),
  ];
}

function scopeOf({ facts, strings, whole }: Recording): Line[] {
  const times = facts.times.map(
    ({ from, to }) => `--time ${instant(from)}:${instant(Math.min(to, whole.to))}`,
  );
  const flags = [...facts.filters.map((flag) => strings[flag]), ...times];
  return flags.length ? [{ label: "Holds only", text: flags.join(" ") }] : [];
}

export function Summary(): JSX.Element {
  const scene = useScene();
  const { recording, metric } = scene;
  const findings = useMemo(() => findingsOf(scene), [scene.selection, scene.skeleton]);
  const qualities = useMemo(
    () => ({
      cpu: qualityOfCpu(scene.selection),
      waits: qualityOfWaits(recording, scene.waits().waits),
      clock: cpuClockOf(scene.selection),
    }),
    [scene.selection],
  );
  const run = [...recording.facts.run, ...linesOnSamples(recording, qualities)];
  return (
    <div class="summary">
      <div>
        <section>
          <h2>Findings</h2>
          {!findings.length && <p class="empty">Nothing here passes the filters.</p>}
          <ul class="findings">
            {findings.map(({ text, evidence }, at) => (
              <li key={at}>
                <a href={scene.href({ search: "", ...evidence })}>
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
          <h2>Top functions by {metric.title.replace("Wait", "wait")}</h2>
          <FunctionTable limit={TOP_FUNCTIONS} />
        </section>
      </div>
      <div>
        <Facts title="Recording" lines={[...run, ...scopeOf(recording)]} />
        <Facts title="Stack quality" lines={linesOnQuality(recording, qualities)} />
        <Facts title="The machine's share" lines={recording.facts.share} />
      </div>
      <div class="wide">
        <Facts title="Collection log" lines={logOf(recording)} />
      </div>
    </div>
  );
}
