// The events that pass the filter, by the function in which they happened.
import { byWeight } from "./branches";
import type { Cost } from "./profile";
import { eachSample, type Selection } from "./selection";
import type { Skeleton } from "./skeleton";

/** One sample of a rare event should not outrank a busy function. */
const DOUBT = 10;

export interface EventRow {
  fn: number;
  cpu: number;
  /** In the order of the recording's events. */
  events: Cost[];
}

export interface Events {
  /** By their largest share of any one event, or of the CPU time. */
  rows: EventRow[];
  all: EventRow;
  /** By event: counted, but in no function. */
  unsampled: number[];
}

export function eventsOf(selection: Selection, { fn, leaf }: Skeleton): Events {
  const { counts, cpu, events, facts } = selection.recording;
  const blank = (of: number): EventRow => ({
    fn: of,
    cpu: 0,
    events: Array.from(events.name, () => ({ weight: 0, samples: 0 })),
  });
  const rows: EventRow[] = [];
  const rowAt = (node: number): EventRow => (rows[fn[leaf[node]]] ??= blank(fn[leaf[node]]));
  const all = blank(0);
  const unsampled = Array.from(events.name, () => 0);
  eachSample(selection, counts, (row) => {
    const event = counts.event[row];
    if (counts.unsampled[row]) {
      unsampled[event] += counts.weight[row];
      return;
    }
    for (const sum of [rowAt(counts.node[row]), all]) {
      sum.events[event].weight += counts.weight[row];
      sum.events[event].samples++;
    }
  });
  eachSample(selection, cpu, (row) => {
    rowAt(cpu.node[row]).cpu += cpu.weight[row];
    all.cpu += cpu.weight[row];
  });
  const largestShare = (row: EventRow): number =>
    Math.max(
      row.cpu / all.cpu || 0,
      ...row.events.map(({ weight }, event) => {
        const { weight: whole, samples } = all.events[event];
        return facts.judgements.events[event].rankFactor * (weight / whole) * (samples / (samples + DOUBT)) || 0;
      }),
    );
  const ranked = rows.filter(Boolean).map((row) => ({ row, weight: largestShare(row) }));
  return { rows: ranked.sort(byWeight).map(({ row }) => row), all, unsampled };
}
