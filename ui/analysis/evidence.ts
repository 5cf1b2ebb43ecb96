// Turns a finding's evidence, which names a view of `report`, into a place in the page.
import { instant } from "../components/format";
import type { Finding } from "../data/findings";
import { functionAt, type Recording } from "../data/recording";
import type { Change } from "../state";
import { hasIo, hasLocks, hasWaitsInState, hasWaits } from "./metrics";

/** A finding describes the whole page, so its link turns the page's own choices off. */
// prettier-ignore
const UNFILTERED: Change = { process: "", thread: "", module: "", frames: "", from: "", to: "",
  search: "", group: "", fn: "", lane: "", wait: "", sample: "" };

/** The metric in which the function's stacks have more time. */
function metricOf(recording: Recording, fn: number): string {
  const { nodes, parents, cpu, spans, causes } = recording;
  if (!hasWaits(recording)) return "cpu";
  const isBelow = new Uint8Array(nodes.rows);
  for (let node = 1; node < nodes.rows; node++)
    isBelow[node] = isBelow[parents[node]] || Number(functionAt(recording, node) === fn);
  let excess = 0;
  for (let row = 0; row < cpu.rows; row++) excess += isBelow[cpu.node[row]] * cpu.weight[row];
  for (let row = 0; row < spans.rows; row++) {
    const cause = spans.cause[row];
    const isBlocked = recording.judgements.waitKinds[causes.kind[cause]].state !== "ready";
    if (isBlocked && !causes.idle[cause] && !causes.request[cause])
      excess -= isBelow[causes.node[cause]] * spans.weight[row];
  }
  return excess < 0 ? "wait" : "cpu";
}

function placeOf(recording: Recording, { evidence, functions }: Finding): Change {
  const { view } = evidence;
  const fn = evidence.fn || functions.at(0)?.fn;
  const callers = (metric: string): Change => ({ view: "callers", fn: String(fn), metric });
  const timeline = { view: "timeline", metric: "" };
  const tables: Record<string, typeof hasWaits> = { waits: hasWaits, locks: hasLocks, io: hasIo };
  if (tables[view]?.(recording)) return { view, metric: hasWaits(recording) ? "wait" : "" };
  if (view in tables || view === "states")
    return recording.states.rows ? { view: "states", metric: "" } : timeline;
  if (view === "threads" || (view === "gc" && hasWaitsInState(recording, "gc"))) return timeline;
  if (!fn) return timeline;
  return callers(view === "bursts" ? metricOf(recording, fn) : "cpu");
}

export function linkTo(recording: Recording, finding: Finding): Change {
  const { thread, from, to } = finding.evidence;
  return {
    ...UNFILTERED,
    ...(thread && { lane: String(recording.threads[thread].task) }),
    ...(to && { from: instant(from), to: instant(to) }),
    ...placeOf(recording, finding),
  };
}
