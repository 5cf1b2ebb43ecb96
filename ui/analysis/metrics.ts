// The metrics that stacks can be weighted by, each with its samples.
import type { MetricDefinition, WaitKind } from "../data/judgements";
import type { Recording } from "../data/recording";
import { once } from "./collections";
import type { Samples } from "./selection";

export interface Metric extends MetricDefinition {
  isTime: boolean;
  isWait: boolean;
  samples: () => Samples;
}

export function samplesWhere(all: Samples, keeps: (row: number) => boolean): Samples {
  const rows = Uint32Array.from(all.time.keys()).filter(keeps);
  const pick = (column: Float64Array): Float64Array =>
    new Float64Array(rows).map((row) => column[row]);
  return {
    thread: pick(all.thread),
    node: pick(all.node),
    weight: pick(all.weight),
    time: pick(all.time),
    extent: all.extent && pick(all.extent),
  };
}

function waitSamples({ causes, spans, extents }: Recording, takesIdle: boolean): Samples {
  const thread = spans.cause.map((cause) => causes.thread[cause]);
  const node = spans.cause.map((cause) => causes.node[cause]);
  return samplesWhere(
    { ...spans, thread, node, extent: extents },
    (row) => !causes.request[spans.cause[row]] && (takesIdle || !causes.idle[spans.cause[row]]),
  );
}

export function hasWaits({ causes }: Recording): boolean {
  return causes.request.some((request, cause) => cause && !request);
}

export function hasWaitsInState(recording: Recording, state: WaitKind["state"]): boolean {
  const { causes, judgements } = recording;
  return causes.kind.some((kind, cause) => cause && judgements.waitKinds[kind].state === state);
}

export const hasLocks = ({ locks }: Recording): boolean => locks.rows > 1;

export const hasIo = (recording: Recording): boolean =>
  recording.causes.request.some(Boolean) || hasWaitsInState(recording, "io");

function samplesOf(recording: Recording, { rows, event }: MetricDefinition): Samples {
  const { cpu, counts } = recording;
  if (rows === "cpu") return cpu;
  if (rows === "counts") return samplesWhere(counts, (row) => counts.event[row] === event);
  return waitSamples(recording, rows === "waits");
}

/** Those that the page has data for. The first is the default. */
export function metricsOf(recording: Recording): Metric[] {
  const all = recording.judgements.metrics.map((definition) => ({
    ...definition,
    isTime: definition.unit === "nanoseconds",
    isWait: definition.rows.startsWith("waits"),
    samples: once(() => samplesOf(recording, definition)),
  }));
  const offered = all.filter(({ rows, isWait }) =>
    isWait ? hasWaits(recording) : rows !== "cpu" || recording.cpu.rows,
  );
  return offered.length ? offered : all.slice(0, 1);
}
