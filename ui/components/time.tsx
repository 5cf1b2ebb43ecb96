// What the charts over time share: an axis, columns of weights, and dragging over a range.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Samples } from "../analysis/selection";
import type { Range } from "../data/recording";
import { useViewModel } from "../view-model";
import { instant } from "./format";

const MIN_DRAG_PIXELS = 4;

export function fractionOf({ from, to }: Range, time: number): number {
  return (time - from) / (to - from);
}

/** Divides a weight among the columns that it overlaps. */
export function spread(
  columns: Float64Array,
  range: Range,
  weight: number,
  time: number,
  length: number,
): void {
  const start = fractionOf(range, time) * columns.length;
  const end = fractionOf(range, time + length) * columns.length;
  if (end <= start) columns[Math.floor(start)] += weight;
  for (
    let at = Math.max(0, Math.floor(start));
    end > start && at < end && at < columns.length;
    at++
  )
    columns[at] += (weight * (Math.min(end, at + 1) - Math.max(start, at))) / (end - start);
}

/** The same for each of the samples whose weight is positive. */
export function spreadAll(
  columns: Float64Array,
  range: Range,
  weights: Float64Array,
  { time, extent }: Samples,
): void {
  const scale = columns.length / (range.to - range.from);
  for (let row = 0; row < weights.length; row++) {
    if (weights[row] <= 0) continue;
    if (extent) spread(columns, range, weights[row], time[row], extent[row]);
    else columns[((time[row] - range.from) * scale) | 0] += weights[row];
  }
}

export function Axis({ range }: { range: Range }): JSX.Element {
  const rough = Math.max((range.to - range.from) / 9, 1e3);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough)!;
  const ticks = [];
  for (
    let tick = Math.ceil(range.from / step);
    fractionOf(range, tick * step) < 0.95 && ticks.length < 10 && range.from < range.to;
    tick++
  )
    ticks.push(tick * step);
  return (
    <div class="axis" aria-hidden="true">
      {ticks.map((time) => (
        <span key={time} style={{ left: `${100 * fractionOf(range, time)}%` }}>
          {instant(time)} s
        </span>
      ))}
    </div>
  );
}

export interface Brush {
  /** For an element whose width is the range. */
  onPointerDown: (event: PointerEvent) => void;
  shade: JSX.Element | undefined;
}

/** A drag sets the time filter. Anything shorter is a click, with the time of one pixel. */
export function useBrush(range: Range, onClick?: (time: number, pixel: number) => void): Brush {
  const { go } = useViewModel();
  const [shade, setShade] = useState<JSX.Element | undefined>(undefined);

  function onPointerDown(down: PointerEvent): void {
    if (down.button) return;
    const element = down.currentTarget as HTMLElement;
    const box = element.getBoundingClientRect();
    const { top, height } = (element.closest(".grid") ?? element).getBoundingClientRect();
    const pixel = (range.to - range.from) / box.width;
    const timeAt = (x: number): number => range.from + (x - box.left) * pixel;
    const ends = ({ clientX }: PointerEvent): number[] =>
      [down.clientX, Math.max(box.left, Math.min(clientX, box.right))].sort((a, b) => a - b);
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (move) => {
      const [left, right] = ends(move);
      const place = { left: `${left}px`, width: `${right - left}px`, top: `${top}px` };
      setShade(<div class="brush" style={{ ...place, height: `${height}px` }} />);
    };
    element.onpointerup = (up) => {
      const [left, right] = ends(up);
      if (right - left < MIN_DRAG_PIXELS) onClick?.(timeAt(down.clientX), pixel);
      else
        go({
          from: instant(timeAt(left)),
          to: instant(Math.max(timeAt(right), timeAt(left) + 1e3)),
        });
    };
    element.onlostpointercapture = () => {
      element.onpointermove = element.onpointerup = null;
      setShade(undefined);
    };
  }

  return { onPointerDown, shade };
}
