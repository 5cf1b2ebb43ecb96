// What the views show: the recording under the filter bar. Each sum is computed on first use.
import { createContext } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { callTreeOf, type CallTree } from "./analysis/call-tree";
import { once } from "./analysis/collections";
import { lanesOf, type Lanes } from "./analysis/lanes";
import { metricsOf, type Metric } from "./analysis/metrics";
import {
  costsByNode,
  profileOf,
  rankFunctions,
  type Profile,
  type Ranked,
} from "./analysis/profile";
import { chooseNodes, chooseRanges, chooseThreads, type Selection } from "./analysis/selection";
import { waitsOf, type Waits } from "./analysis/waits";
import type { Range, Recording } from "./data/recording";
import type { Navigation } from "./state";

export interface ViewModel extends Navigation {
  recording: Recording;
  metrics: Metric[];
  metric: Metric;
  /** A value of `--frames`. */
  frames: string;
  range: Range;
  selection: Selection;
  tree: CallTree;
  profile: () => Profile;
  functions: () => Ranked[];
  waits: () => Waits;
  lanes: () => Lanes;
}

export const ViewModelContext = createContext<ViewModel | null>(null);

export function useViewModel(): ViewModel {
  return useContext(ViewModelContext)!;
}

function rangeOf({ whole }: Recording, from: string, to: string): Range {
  const time = (text: string, otherwise: number): number =>
    text && isFinite(Number(text)) ? Math.round(Number(text) * 1e9) : otherwise;
  return {
    from: Math.max(time(from, whole.from), whole.from),
    to: Math.min(time(to, whole.to), whole.to),
  };
}

export function useNewViewModel(recording: Recording, navigation: Navigation): ViewModel {
  const { process, thread, module, from, to, ...state } = navigation.state;
  const { frameModes } = recording.judgements;
  const { metrics, lanes, trees } = useMemo(
    () => ({
      metrics: metricsOf(recording),
      lanes: once(() => lanesOf(recording)),
      trees: frameModes.map((frames) => once(() => callTreeOf(recording, frames))),
    }),
    [recording],
  );
  const metric = metrics.find(({ key }) => key === state.metric) ?? metrics[0];
  const frames =
    frameModes.find((key) => key === state.frames) ?? frameModes[recording.metadata.frames];
  const tree = trees[frameModes.indexOf(frames)]();
  const threads = useMemo(() => chooseThreads(recording, process, thread), [process, thread]);
  const nodes = useMemo(() => chooseNodes(recording, module), [module]);
  const range = useMemo(() => rangeOf(recording, from, to), [from, to]);
  const selection = useMemo(
    () => ({ recording, threads, nodes, ranges: chooseRanges(recording, range) }),
    [threads, nodes, range],
  );
  const costs = useMemo(
    () => once(() => costsByNode(selection, metric.samples())),
    [selection, metric],
  );
  const profile = useMemo(() => once(() => profileOf(tree, costs())), [tree, costs]);
  const functions = useMemo(() => once(() => rankFunctions(profile())), [profile]);
  const waits = useMemo(() => once(() => waitsOf(selection)), [selection]);
  const chosen = { metric, frames, range, selection, tree };
  return { ...navigation, ...chosen, recording, metrics, profile, functions, waits, lanes };
}
