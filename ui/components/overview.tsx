// The metric along all the recording, with the chosen range.
import type { JSX } from "preact";
import { useCallback } from "preact/hooks";
import { chooseRanges, weightsOf } from "../analysis/selection";
import { useViewModel } from "../view-model";
import { Canvas, type Paint } from "./canvas";
import { STATES } from "./colours";
import { Axis, fractionOf, spreadAll, useBrush } from "./time";

const COLUMN_WIDTH = 5;

export function Overview(): JSX.Element {
  const { recording, selection, metric, range, go } = useViewModel();
  const { whole } = recording;
  const { onPointerDown, shade } = useBrush(whole);
  const paint = useCallback<Paint>(
    (context, width, height) => {
      const columns = new Float64Array(Math.ceil(width / COLUMN_WIDTH));
      const samples = metric.samples();
      const weights = weightsOf({ ...selection, ranges: chooseRanges(recording, whole) }, samples);
      spreadAll(columns, whole, weights, samples);
      const scale = height / Math.max(...columns);
      const step = width / columns.length;
      context.fillStyle = STATES[metric.isWait ? "blocked" : "running"].colour;
      columns.forEach((weight, at) =>
        context.fillRect(at * step, height, step - 1, -weight * scale),
      );
    },
    [metric, selection.threads, selection.nodes],
  );
  return (
    <div
      class="overview"
      title={`${metric.title} along the recording. Drag to choose a range; double-click for all.`}
      onPointerDown={onPointerDown}
      onDblClick={() => go({ from: "", to: "" })}
    >
      <Axis range={whole} />
      <Canvas paint={paint} />
      <div class="outside" style={{ left: 0, width: `${100 * fractionOf(whole, range.from)}%` }} />
      <div class="outside" style={{ right: 0, left: `${100 * fractionOf(whole, range.to)}%` }} />
      {shade}
    </div>
  );
}
