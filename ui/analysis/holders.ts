// Adds up the waiting that is charged to each holder of a lock. The page's data names the holder of
// each wait, and each row of `blame` moves a part of that to another holder.
import { byWeight } from "./collections";
import { overlapOf, type Selection } from "./selection";
import type { WaitSum } from "./waits";

export interface Blame {
  holder: number;
  weight: number;
}

/** `waits` are those of the selection. The heaviest first. */
export function holdersOf(selection: Selection, waits: WaitSum[]): Blame[] {
  const { causes, holders, blame } = selection.recording;
  const held = new Float64Array(holders.rows);
  for (const { cause, weight } of waits) held[causes.holder[cause]] += weight;
  for (let row = 0; row < blame.rows; row++) {
    const cause = blame.cause[row];
    if (!selection.threads[causes.thread[cause]] || !selection.nodes[causes.node[cause]]) continue;
    const length = blame.length[row];
    const overlap = overlapOf(selection, blame.time[row], length);
    const moved = (blame.weight[row] || length) * (overlap / length);
    held[blame.from[row]] -= moved;
    held[blame.to[row]] += moved;
  }
  return Array.from(held, (weight, holder) => ({ holder, weight }))
    .filter(({ holder, weight }) => holder && weight >= 1)
    .sort(byWeight);
}
