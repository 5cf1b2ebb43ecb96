// Weights by source line, and the text of the files that the page embeds.
import type { Recording } from "../data/recording";
import { byWeight } from "./collections";
import type { Cost, Profile } from "./profile";

export interface LineCost extends Cost {
  key: string;
  fn: number;
  /** The number of a string, 0 if unknown; so is the line. */
  file: number;
  line: number;
}

/** Where samples end, the costliest first. */
export function rankLines({ tree, byNode }: Profile): LineCost[] {
  const { places } = tree.recording;
  const latest = new Array<LineCost | undefined>(places.rows).fill(undefined);
  const lines = new Map<string, LineCost>();
  for (let node = 0; node < byNode.samples.length; node++) {
    if (!byNode.has(node)) continue;
    const place = tree.place[node];
    const fn = tree.fn[tree.leaf[node]];
    let cost = latest[place];
    // A label has no place of its own, so two functions can share one.
    if (cost?.fn !== fn) {
      const [file, line] = [places.file[place], places.line[place]];
      const key = `${file}:${line}:${fn}`;
      lines.set(key, (cost = lines.get(key) ?? { key, fn, file, line, weight: 0, samples: 0 }));
      latest[place] = cost;
    }
    cost.weight += byNode.weight[node];
    cost.samples += byNode.samples[node];
  }
  return [...lines.values()].sort(byWeight);
}

/** By line of one file, the weight of the samples that pass through it, each counted once. */
export function totalsByLine({ tree, byNode }: Profile, file: number): Map<number, number> {
  const { nodes, places, parents } = tree.recording;
  const through = byNode.weight.slice();
  for (let node = nodes.rows - 1; node > 0; node--) through[parents[node]] += through[node];
  const lineAt = (node: number): number => places.line[nodes.place[node]];
  const nearestInFile = new Uint32Array(nodes.rows);
  const totals = new Map<number, number>();
  for (let node = 1; node < nodes.rows; node++) {
    let above = nearestInFile[parents[node]];
    nearestInFile[node] = places.file[nodes.place[node]] === file ? node : above;
    if (nearestInFile[node] !== node || !through[node]) continue;
    while (above && lineAt(above) !== lineAt(node)) above = nearestInFile[parents[above]];
    if (!above) totals.set(lineAt(node), (totals.get(lineAt(node)) ?? 0) + through[node]);
  }
  return totals;
}

/** A file's lines and where it was found, if the page has it. */
export function sourceOf(
  { sources, text, strings }: Recording,
  file: number,
): { path: string; lines: string[] } | undefined {
  const row = sources.file.indexOf(file);
  if (row < 0) return undefined;
  const start = sources.size.subarray(0, row).reduce((sum, size) => sum + size, 0);
  const bytes = Uint8Array.from(text.byte.subarray(start, start + sources.size[row]));
  const lines = new TextDecoder().decode(bytes).split(/\r\n?|\n/);
  return { path: strings[sources.found[row]], lines: lines.at(-1) ? lines : lines.slice(0, -1) };
}
