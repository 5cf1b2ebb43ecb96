// The main findings in plain sentences. Each leads to the view that shows its evidence.
import type { ComponentChildren, JSX } from "preact";
import { keyOfCall, topDown, type Branch } from "../analysis/branches";
import { pathOf } from "../analysis/call-tree";
import { edgesOf } from "../analysis/calls";
import { byWeight, groupBy } from "../analysis/collections";
import { eventsOf } from "../analysis/events";
import { evaluateRatio } from "../analysis/formula";
import { holdersOf } from "../analysis/holders";
import {
  costsByNode,
  neighboursOf,
  profileOf,
  rankFunctions,
  type Profile,
  type Ranked,
} from "../analysis/profile";
import { threadStatesOf } from "../analysis/threads";
import { kindOf, locksOf, sitesOf, targetOf, trafficOf, weightOf } from "../analysis/waits";
import { toCallers } from "../components/columns";
import { count, duration, plural, share, threadName } from "../components/format";
import { isLabel, moduleOf } from "../data/recording";
import type { Change } from "../state";
import type { ViewModel } from "../view-model";

export interface Finding {
  text: ComponentChildren;
  evidence: Change;
}

/** The view model, plus the profile of CPU time, whichever metric is chosen. */
interface Inputs extends ViewModel {
  cpu: Profile;
  hottest: Ranked[];
  name: (fn: number) => JSX.Element;
}

type Finder = (inputs: Inputs) => Finding | undefined;

/** A part smaller than this is no finding. */
const MIN_NOTABLE_SHARE = 0.05;

const hottestFunction: Finder = ({ cpu, hottest, name, recording }) => {
  const first = hottest.find(
    ({ key }) => isLabel(recording, key) || moduleOf(recording, key).kind.key !== "label",
  );
  if (!first || isLabel(recording, first.key)) return undefined;
  const [caller] = neighboursOf(cpu, first.key, "callers").filter(({ key }) => key !== first.key);
  const isMain =
    caller && !isLabel(recording, caller.key) && 2 * caller.total.weight > first.total.weight;
  const isFlat = first.self.weight < MIN_NOTABLE_SHARE * cpu.whole.weight;
  const part = <b>{share(first.self.weight, cpu.whole.weight)}</b>;
  return {
    text: isFlat ? (
      <>
        No function stands out: the hottest, {name(first.key)}, has {part} of the CPU time.
      </>
    ) : (
      <>
        {name(first.key)} is the hottest function, with {part} of the CPU time in its own code.
        {isMain && <> It is mostly called by {name(caller.key)}.</>}
      </>
    ),
    evidence: toCallers(first.key, "cpu"),
  };
};

/** The deepest named call of the user's on the heaviest path that still has a quarter of the time. */
const heaviestCall: Finder = ({ cpu, hottest, name, recording, tree }) => {
  let found: Branch | undefined;
  for (
    let at = topDown(cpu).children?.()[0];
    at && 4 * at.weight >= cpu.whole.weight;
    at = at.children?.()[0]
  )
    if (
      !isLabel(recording, at.fn) &&
      !moduleOf(recording, at.fn).isSystem &&
      !recording.functions[at.fn].isUnnamed
    )
      found = at;
  if (!found || found.fn === hottest[0].key || found.weight > 0.9 * cpu.whole.weight)
    return undefined;
  const keys = pathOf(tree, found.call!).map((call) => keyOfCall(tree, call));
  return {
    text: (
      <>
        <b>{share(found.weight, cpu.whole.weight)}</b> of the CPU time is in one path, through{" "}
        {name(found.fn)} and what it calls.
      </>
    ),
    evidence: { view: "flame", metric: "cpu", invert: "", zoom: keys.reverse().join(".") },
  };
};

const kernelTime: Finder = ({ cpu, hottest, recording }) => {
  const inKernel = hottest.filter(({ key }) => moduleOf(recording, key).kind.key === "kernel");
  const weight = weightOf(inKernel.map(({ self }) => self));
  if (!weight || 4 * weight < cpu.whole.weight) return undefined;
  return {
    text: (
      <>
        The kernel takes <b>{share(weight, cpu.whole.weight)}</b> of the CPU time. See which calls
        lead there.
      </>
    ),
    evidence: { view: "bottom-up", metric: "cpu", group: "", frames: "user-plus-one" },
  };
};

const busyThreads: Finder = ({ selection, waits, recording }) => {
  const threads = threadStatesOf(selection, waits()).filter((row) => row.running);
  const [first] = threads.sort((one, other) => other.running - one.running);
  if (!first) return undefined;
  const length = selection.ranges.reduce((sum, { from, to }) => sum + to - from, 0);
  const cpus = threads.reduce((sum, { running }) => sum + running, 0) / length;
  return {
    text: (
      <>
        {plural(threads.length, "thread")} kept{" "}
        <b>{cpus < 0.01 ? "under 0.01" : cpus.toFixed(2)} CPUs</b> busy.
        {threads.length > 1 && (
          <>
            {" "}
            The busiest, <code>{threadName(recording.threads[first.task])}</code>, ran for{" "}
            {share(first.running, length)} of the time.
          </>
        )}
      </>
    ),
    evidence: { view: "timeline", lane: String(first.task) },
  };
};

const longestWait: Finder = ({ waits, recording, name }) => {
  const { active } = waits();
  const [first] = sitesOf(recording, waits().waits).filter(
    ({ cause }) => !recording.causes.idle[cause],
  );
  if (!first) return undefined;
  return {
    text: (
      <>
        Threads waited for <b>{duration(active)}</b> in all, apart from being idle. The most,{" "}
        {share(first.weight, active)}, was in {name(recording.causes.site[first.cause])} (
        {kindOf(recording, first.cause).title.toLowerCase()}).
      </>
    ),
    evidence: { view: "waits", group: "" },
  };
};

const contendedLock: Finder = ({ waits, recording, selection, name }) => {
  const { causes, holders } = recording;
  const [lock] = locksOf(recording, waits().waits);
  if (!lock || lock.weight < MIN_NOTABLE_SHARE * waits().active) return undefined;
  const blamed = holdersOf(selection, waits().waits).filter(
    ({ holder }) => holders.lock[holder] === causes.lock[lock.cause] && holders.node[holder],
  );
  const [holder] = Array.from(
    groupBy(blamed, (each) => holders.site[each.holder]),
    ([site, members]) => ({ site, weight: weightOf(members) }),
  ).sort(byWeight);
  return {
    text: (
      <>
        The most contended lock is <code>{targetOf(recording, lock.cause)}</code>, with{" "}
        <b>{duration(lock.weight)}</b> of waiting.
        {holder && (
          <>
            {" "}
            The holder behind {share(holder.weight, lock.weight)} of that released it in{" "}
            {name(holder.site)}.
          </>
        )}
      </>
    ),
    evidence: { view: "locks" },
  };
};

const slowIo: Finder = ({ waits, recording }) => {
  const rows = trafficOf(recording, waits().waits).filter(
    ({ cause }) => !recording.causes.idle[cause],
  );
  if (!rows.length || weightOf(rows) < MIN_NOTABLE_SHARE * waits().active) return undefined;
  const target = targetOf(recording, rows[0].cause);
  return {
    text: (
      <>
        Waiting for I/O took <b>{duration(weightOf(rows))}</b>
        {target && (
          <>
            , {share(rows[0].weight, weightOf(rows))} of it on <code>{target}</code>
          </>
        )}
        .
      </>
    ),
    evidence: { view: "io", group: "" },
  };
};

const shortOfCpus: Finder = ({ selection, waits, cpu }) => {
  const ready = threadStatesOf(selection, waits()).reduce((sum, row) => sum + row.ready, 0);
  if (!ready || ready < 2 * MIN_NOTABLE_SHARE * Math.max(cpu.whole.weight, waits().active))
    return undefined;
  return {
    text: (
      <>
        Threads that were ready to run waited <b>{duration(ready)}</b> for a CPU.
      </>
    ),
    evidence: { view: "timeline" },
  };
};

const mostCalls: Finder = ({ selection, name }) => {
  const [edge] = edgesOf(selection);
  return (
    edge && {
      text: (
        <>
          The most frequent call is of {name(edge.callee)} by {name(edge.caller)}:{" "}
          <b>{count(edge.calls)}</b> times.
        </>
      ),
      evidence: { view: "calls" },
    }
  );
};

const mostEvents: Finder = ({ recording, selection, tree, name }) => {
  if (!recording.events.rows) return undefined;
  const { rows, all, totals } = eventsOf(selection, tree);
  const ratio = recording.judgements.ratios.find(({ key }) => key === "ipc");
  const ipc = ratio && evaluateRatio(recording.judgements, ratio, totals);
  const event = all.events.findIndex(({ weight }) => weight);
  if (event < 0) return undefined;
  const first = rows.reduce((a, b) => (b.events[event].weight > a.events[event].weight ? b : a));
  return {
    text: (
      <>
        {ipc ? (
          <>
            The code ran <b>{ipc.toFixed(ratio.decimals)}</b> {ratio.description.toLowerCase()}
            .{" "}
          </>
        ) : (
          ""
        )}
        {name(first.fn)} has the most {recording.strings[recording.events.name[event]]}:{" "}
        <b>{share(first.events[event].weight, all.events[event].weight)}</b>.
      </>
    ),
    evidence: { view: "events" },
  };
};

const cutStacks: Finder = ({ cpu, hottest, recording }) => {
  const { truncated } = recording.judgements.labels;
  const weight = hottest.find(({ key }) => key === truncated)?.total.weight;
  if (!weight || weight < MIN_NOTABLE_SHARE * cpu.whole.weight) return undefined;
  return {
    text: (
      <>
        <b>{share(weight, cpu.whole.weight)}</b> of the CPU time has a cut stack, so the totals of
        outer functions are too low.
      </>
    ),
    evidence: { view: "flame", metric: "cpu", invert: "", zoom: String(truncated) },
  };
};

export function findingsOf(model: ViewModel): Finding[] {
  const isCpu = model.metric.key === "cpu";
  const cpu = isCpu
    ? model.profile()
    : profileOf(model.tree, costsByNode(model.selection, model.recording.cpu));
  const inputs: Inputs = {
    ...model,
    cpu,
    hottest: isCpu ? model.functions() : rankFunctions(cpu),
    name: (fn) => <code>{model.recording.functions[fn].name}</code>,
  };
  const ofCpu = [hottestFunction, heaviestCall, kernelTime, busyThreads];
  const ofWaits = [longestWait, contendedLock, slowIo, shortOfCpus];
  const groups = model.waits().active > cpu.whole.weight ? [ofWaits, ofCpu] : [ofCpu, ofWaits];
  return [mostCalls, mostEvents, ...groups.flat(), cutStacks].flatMap((find) => find(inputs) ?? []);
}
