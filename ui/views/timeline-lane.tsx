// One thread's states along the chosen range.
import type { JSX } from "preact";
import { useCallback } from "preact/hooks";
import { firstFrom, intersect, rangeOfSpan, spansDuring } from "../analysis/lanes";
import { kindOf } from "../analysis/waits";
import { Canvas, type Paint } from "../components/canvas";
import { STATES, type ThreadState } from "../components/colours";
import { fractionOf, spread, useBrush } from "../components/time";
import type { Range } from "../data/recording";
import type { Change } from "../state";
import { useViewModel, type ViewModel } from "../view-model";

const COLUMN_WIDTH = 2;
const CLICK_RADIUS_PIXELS = 3;

function paintLane(
  model: ViewModel,
  task: number,
  ...[context, width, height]: Parameters<Paint>
): void {
  const { recording, selection, range } = model;
  const { cpu, spans, causes, extents } = recording;
  const count = Math.ceil(width / COLUMN_WIDTH);
  const states = Object.keys(STATES) as ThreadState[];
  const columns = states.map(() => new Float64Array(count));
  const samples = model.lanes().cpu[task];
  // A sample stands for the time on the CPU before it.
  for (let at = firstFrom(samples, cpu.time, range.from); at < samples.length; at++) {
    const row = samples[at];
    if (cpu.time[row] - cpu.weight[row] > range.to) break;
    if (selection.threads[cpu.thread[row]] && selection.nodes[cpu.node[row]])
      spread(columns[0], range, cpu.weight[row], cpu.time[row] - cpu.weight[row], cpu.weight[row]);
  }
  for (const row of spansDuring(recording, model.lanes().spans[task], range)) {
    const cause = spans.cause[row];
    const state = causes.idle[cause] ? "idle" : kindOf(recording, cause).state;
    if (selection.threads[causes.thread[cause]] && selection.nodes[causes.node[cause]])
      spread(
        columns[states.indexOf(state)],
        range,
        spans.weight[row],
        spans.time[row],
        extents[row],
      );
  }
  // Zoomed in, a sample is wider than the run that it fell in, and the waits are exact.
  const time = (range.to - range.from) / count;
  const waited = (at: number): number => columns.slice(1).reduce((sum, each) => sum + each[at], 0);
  if (time < cpu.weight[samples[0]])
    columns[0] = columns[0].map((weight, at) => Math.min(weight, Math.max(0, time - waited(at))));
  // Weights are estimates, so a column may hold more than its time.
  const full = columns[0].map((running, at) => Math.max(time, running + waited(at)));
  const bottoms = full.map(() => height);
  states.forEach((state, index) => {
    context.fillStyle = STATES[state].colour;
    columns[index].forEach((weight, at) => {
      if (weight < 1) return;
      const [left, right] = [at, at + 1].map((edge) => Math.round((edge * width) / count));
      const size = Math.max((height * weight) / full[at], state === "idle" ? 0 : 1);
      context.fillRect(left, (bottoms[at] -= size), right - left, size);
    });
  });
}

/** The longest wait within reach that is not idle, or else the nearest sample, or else any wait. */
function pickAt({ recording, lanes }: ViewModel, task: number, reach: Range): Change {
  const { cpu, spans, causes } = recording;
  const inReach = (span: number): number => {
    const { from, to } = intersect(reach, rangeOfSpan(recording, span));
    return to - from;
  };
  const near = [...spansDuring(recording, lanes().spans[task], reach)].sort(
    (a, b) => inReach(b) - inReach(a),
  );
  const samples = lanes().cpu[task];
  const next = samples.at(firstFrom(samples, cpu.time, reach.from));
  const sample =
    next !== undefined && cpu.time[next] - cpu.weight[next] < reach.to ? next : undefined;
  const wait =
    near.find((span) => !causes.idle[spans.cause[span]]) ??
    (sample === undefined ? near.at(0) : undefined);
  return {
    lane: String(task),
    wait: String(wait ?? ""),
    sample: String(wait === undefined ? (sample ?? "") : ""),
  };
}

/** `mark` is the wait or the moment to point out. */
export function Lane({ task, mark }: { task: number; mark?: Range }): JSX.Element {
  const model = useViewModel();
  const { range } = model;
  const paint = useCallback<Paint>(
    (...canvas) => paintLane(model, task, ...canvas),
    [model.selection, task],
  );
  const { onPointerDown, shade } = useBrush(range, (time, pixel) => {
    const reach = CLICK_RADIUS_PIXELS * pixel;
    model.go(pickAt(model, task, { from: time - reach, to: time + reach }));
  });
  const shown = mark && intersect(mark, range);
  const percent = (time: number): number => 100 * fractionOf(range, time);
  return (
    <div class="lane" onPointerDown={onPointerDown} onClick={(event) => event.stopPropagation()}>
      <Canvas paint={paint} />
      {shown && shown.from <= shown.to && (
        <div
          class={mark.from === mark.to ? "mark moment" : "mark"}
          style={{
            left: `${percent(shown.from)}%`,
            width: `${percent(shown.to) - percent(shown.from)}%`,
          }}
        />
      )}
      {shade}
    </div>
  );
}
