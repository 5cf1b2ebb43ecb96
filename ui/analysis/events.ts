// The events that pass the filter, by the function in which they happened.
import type { CallTree } from "./call-tree";
import { byWeight } from "./collections";
import { compile } from "./formula";
import { costsByNode, type Cost } from "./profile";
import { eachSample, type Selection } from "./selection";

export interface EventRow {
  fn: number;
  cpu: Cost;
  /** In the order of the recording's events. */
  events: Cost[];
}

export interface Events {
  /** By their largest share of any one event, or of the CPU time. */
  rows: EventRow[];
  /** The sum of the rows. */
  all: EventRow;
  /** By event: that sum, and what was counted in no function. */
  totals: Cost[];
}

export function eventsOf(selection: Selection, { fn, leaf }: CallTree): Events {
  const { counts, cpu, judgements } = selection.recording;
  const blank = (of: number): EventRow => ({
    fn: of,
    cpu: { weight: 0, samples: 0 },
    events: judgements.events.map(() => ({ weight: 0, samples: 0 })),
  });
  const rows: EventRow[] = [];
  const rowAt = (node: number): EventRow => (rows[fn[leaf[node]]] ??= blank(fn[leaf[node]]));
  const all = blank(0);
  const unsampled = judgements.events.map(() => 0);
  eachSample(selection, counts, (row) => {
    const event = counts.event[row];
    // The rows of other metrics are numbered after the events.
    if (event >= judgements.events.length) return;
    if (counts.unsampled[row]) {
      unsampled[event] += counts.weight[row];
      return;
    }
    for (const sum of [rowAt(counts.node[row]), all]) {
      sum.events[event].weight += counts.weight[row];
      sum.events[event].samples++;
    }
  });
  const byNode = costsByNode(selection, cpu);
  for (let node = 0; node < leaf.length; node++) {
    if (!byNode.has(node)) continue;
    for (const sum of [rowAt(node), all]) {
      sum.cpu.weight += byNode.weight[node];
      sum.cpu.samples += byNode.samples[node];
    }
  }
  const rankShare = compile(judgements, judgements.rankShare);
  const shareOf = (part: Cost, whole: Cost): number => (part.weight ? rankShare([part, whole]) : 0);
  const largestShare = (row: EventRow): number =>
    Math.max(
      shareOf(row.cpu, all.cpu),
      ...row.events.map(
        (cost, event) => shareOf(cost, all.events[event]) * judgements.events[event].rankFactor,
      ),
    );
  const ranked = rows.filter(Boolean).map((row) => ({ row, weight: largestShare(row) }));
  return {
    rows: ranked.sort(byWeight).map(({ row }) => row),
    all,
    totals: all.events.map((cost, event) => ({ ...cost, weight: cost.weight + unsampled[event] })),
  };
}
