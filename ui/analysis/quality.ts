// Adds up the stacks by how they end, and the frames by whether they are named or guessed.
import { functionAt, isLabel, moduleOf, type Recording } from "../data/recording";
import { Costs, type Cost } from "./profile";
import { eachSample, type Selection } from "./selection";
import type { WaitSum } from "./waits";

export interface Quality {
  stacks: Cost;
  stacksByEnd: Costs;
  guessedStacks: Cost;
  /** By the innermost frame. */
  user: Cost;
  kernel: Cost;
  frames: Cost;
  namedFrames: Cost;
  guessedFrames: Cost;
  unnamedByCause: Costs;
  unnamedByModule: Costs;
}

const none = (): Cost => ({ weight: 0, samples: 0 });

function add(sum: Cost, costs: Costs, index: number): void {
  sum.weight += costs.weight[index];
  sum.samples += costs.samples[index];
}

/** It turns `byNode` into the costs that pass through each node. */
function qualityOf(recording: Recording, byNode: Costs, stacksByEnd: Costs): Quality {
  const { nodes, parents, metadata } = recording;
  const { isFrame, isGuessed, isUnnamed, causeShift } = recording.judgements.nodeFlags;
  const quality = {
    ...{ stacks: none(), stacksByEnd, guessedStacks: none(), user: none(), kernel: none() },
    ...{ frames: none(), namedFrames: none(), guessedFrames: none() },
    unnamedByCause: new Costs(metadata.unnamedCauses.length),
    unnamedByModule: new Costs(recording.modules.length),
  };
  const guessed = new Uint8Array(nodes.rows);
  for (let node = 0; node < nodes.rows; node++) {
    guessed[node] = guessed[parents[node]] | (nodes.flags[node] & isGuessed);
    if (!byNode.samples[node]) continue;
    add(quality.stacks, byNode, node);
    if (guessed[node]) add(quality.guessedStacks, byNode, node);
    const fn = functionAt(recording, node);
    if (!isLabel(recording, fn))
      add(
        moduleOf(recording, fn).kind.key === "kernel" ? quality.kernel : quality.user,
        byNode,
        node,
      );
  }
  for (let node = nodes.rows - 1; node > 0; node--) {
    const [flags, weight, samples] = [nodes.flags[node], byNode.weight[node], byNode.samples[node]];
    byNode.add(parents[node], weight, samples);
    if (!samples || !(flags & isFrame)) continue;
    add(quality.frames, byNode, node);
    if (flags & isGuessed) add(quality.guessedFrames, byNode, node);
    if (flags & isUnnamed) {
      const { module } = recording.functions[functionAt(recording, node)];
      quality.unnamedByCause.add(flags >> causeShift, weight, samples);
      quality.unnamedByModule.add(module, weight, samples);
    } else add(quality.namedFrames, byNode, node);
  }
  return quality;
}

export function qualityOfCpu(selection: Selection): Quality {
  const { cpu, nodes, metadata, unsampled } = selection.recording;
  const [byNode, byEnd] = [new Costs(nodes.rows), new Costs(metadata.stackEnds.length)];
  eachSample(selection, cpu, (row) => {
    if (unsampled.includes(cpu.node[row])) return;
    byNode.add(cpu.node[row], cpu.weight[row], 1);
    byEnd.add(cpu.end[row], cpu.weight[row], 1);
  });
  return qualityOf(selection.recording, byNode, byEnd);
}

export function qualityOfWaits(recording: Recording, waits: WaitSum[]): Quality {
  const { causes, nodes, metadata } = recording;
  const [byNode, byEnd] = [new Costs(nodes.rows), new Costs(metadata.stackEnds.length)];
  for (const { cause, weight, samples } of waits) {
    byNode.add(causes.node[cause], weight, samples);
    byEnd.add(causes.end[cause], weight, samples);
  }
  return qualityOf(recording, byNode, byEnd);
}
