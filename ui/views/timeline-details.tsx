// The wait or the sample that is chosen in the timeline.
import type { JSX } from "preact";
import { pathOf } from "../analysis/call-tree";
import { intersect, rangeOfSpan, spansDuring } from "../analysis/lanes";
import { kindOf, targetOf, verdictOf } from "../analysis/waits";
import { FunctionName } from "../components/columns";
import { count, duration, instant, threadName } from "../components/format";
import type { Change } from "../state";
import { useViewModel, type ViewModel } from "../view-model";

const MAX_FRAMES = 200;

/** The kernel's part of a wait is much the same each time, so it is folded away. */
export function Stack({ node, site }: { node: number; site?: number }): JSX.Element {
  const { tree } = useViewModel();
  const path = pathOf(tree, tree.leaf[node]);
  const inner = Math.max(
    0,
    path.findIndex((call) => tree.fn[call] === site),
  );
  const list = (calls: number[]): JSX.Element => (
    <ol class="frames">
      {calls.slice(0, MAX_FRAMES).map((call) => (
        <li key={call}>
          <FunctionName fn={tree.fn[call]} inlined={tree.inlined[call] > 0} />
        </li>
      ))}
      {calls.length > MAX_FRAMES && <li>and {count(calls.length - MAX_FRAMES)} more</li>}
    </ol>
  );
  return (
    <>
      {inner > 0 && (
        <details>
          <summary>Inner frames: {count(inner)}</summary>
          {list(path.slice(0, inner))}
        </details>
      )}
      {list(path.slice(inner))}
    </>
  );
}

/** Leads to the waker's lane, and to the next wait of the chain if there is one. */
export function toWaker(
  { recording, lanes, selection }: ViewModel,
  span: number,
): Change | undefined {
  const { causes, spans, threads } = recording;
  const waker = causes.waker[spans.cause[span]];
  if (!waker) return undefined;
  const { task } = threads[waker];
  const { from, to } = intersect(rangeOfSpan(recording, span), recording.whole);
  const middle = from + Math.floor((to - from) / 2);
  const next = spans.wakerWaited[span]
    ? spansDuring(recording, lanes().spans[task], { from: middle, to: middle + 1 }).at(-1)
    : undefined;
  return {
    lane: String(task),
    wait: String(next ?? span),
    ...(!selection.threads[waker] && { process: "", thread: "" }),
  };
}

export function WaitDetails({ span }: { span: number }): JSX.Element {
  const model = useViewModel();
  const { recording, href } = model;
  const { causes, spans, threads } = recording;
  const cause = spans.cause[span];
  const { from, to } = rangeOfSpan(recording, span);
  const margin = (to - from) / 2 + 1e3;
  const waker = toWaker(model, span);
  const owner = recording.holders.owner[causes.holder[cause]];
  const verdict = verdictOf(recording, cause);
  return (
    <>
      <h2>
        {kindOf(recording, cause).title}
        {verdict && ` (${verdict === "unknown" ? "cause unknown" : verdict})`}
        {spans.length[span] > 0 && `, ${duration(to - from)}`}
      </h2>
      <p>
        {threadName(threads[causes.thread[cause]])} waited from {instant(from)} s
        {targetOf(recording, cause) && ` on ${targetOf(recording, cause)}`}.{" "}
        <a href={href({ from: instant(Math.max(0, from - margin)), to: instant(to + margin) })}>
          Zoom to it
        </a>
      </p>
      {waker && (
        <p>
          {owner ? "Held to the end" : causes.lock[cause] ? "Released" : "Woken"} by{" "}
          <a class="waker" href={href(waker)}>
            {threadName(threads[causes.waker[cause]])}
          </a>
          {owner === 2 && ", which has exited"}
          {waker.wait !== String(span) &&
            owner < 2 &&
            ", which itself waited for most of that time"}
          .
        </p>
      )}
      <h3>It waited in</h3>
      <Stack node={causes.node[cause]} site={causes.site[cause]} />
      {causes.wakerNode[cause] > 0 && (
        <>
          <h3>Its {owner ? "holder" : "waker"} was in</h3>
          <Stack node={causes.wakerNode[cause]} site={causes.wakerSite[cause]} />
        </>
      )}
    </>
  );
}

export function SampleDetails({ sample }: { sample: number }): JSX.Element {
  const { cpu, threads } = useViewModel().recording;
  return (
    <>
      <h2>Running</h2>
      <p>
        {threadName(threads[cpu.thread[sample]])} at {instant(cpu.time[sample])} s
      </p>
      <Stack node={cpu.node[sample]} />
    </>
  );
}
