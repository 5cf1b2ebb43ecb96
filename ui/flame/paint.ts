// Draws the rows of a flame graph that are scrolled into view.
import type { Box, FlameNode } from "./layout";

export const ROW_HEIGHT = 19;

const PADDING = 4;
const MIN_WIDTH_FOR_TEXT = 26;
const MATCH_COLOUR = "#f58ae0";
const TEXT_COLOUR = "#16191f";

export interface Picture<Node> {
  rows: Box<Node>[][];
  scrolled: number;
  zoomedDepth: number;
  colourOf: (node: Node) => string;
  /** Undefined if nothing is searched for. */
  matches?: (name: string) => boolean;
}

/** The end of a qualified name says more than its package or namespace. */
function fit(context: CanvasRenderingContext2D, name: string, room: number): string {
  const fits = (text: string): boolean => context.measureText(text).width <= room;
  if (fits(name)) return name;
  const short =
    /^(?:\w+(?:\.|::))+?([\w$]+(?:\.|::)[\w$<>~]+)$/.exec(name.slice(0, 300))?.[1] ?? name;
  if (fits(short)) return short;
  let length = Math.floor((short.length * room) / context.measureText(short).width);
  while (length > 0 && !fits(`${short.slice(0, length)}…`)) length--;
  return length > 1 ? `${short.slice(0, length)}…` : "";
}

export function paintFlame<Node extends FlameNode<Node>>(
  context: CanvasRenderingContext2D,
  width: number,
  height: number,
  { rows, scrolled, zoomedDepth, colourOf, matches }: Picture<Node>,
): void {
  context.font = `12px ${getComputedStyle(context.canvas).fontFamily}`;
  context.textBaseline = "middle";
  const visible = rows.slice(scrolled / ROW_HEIGHT, (scrolled + height) / ROW_HEIGHT + 1);
  for (const box of visible.flat()) {
    const [x, y] = [box.left * width, box.depth * ROW_HEIGHT - scrolled];
    const size = box.width * width;
    const isFound = box.depth > 0 && matches?.(box.node.name);
    context.globalAlpha = !isFound && (matches || box.depth < zoomedDepth) ? 0.55 : 1;
    context.fillStyle = isFound ? MATCH_COLOUR : colourOf(box.node);
    context.fillRect(x, y, size - Math.min(1, size / 4), ROW_HEIGHT - 1);
    if (size < MIN_WIDTH_FOR_TEXT) continue;
    context.globalAlpha = 1;
    context.fillStyle = TEXT_COLOUR;
    context.fillText(
      fit(context, box.node.name, size - 2 * PADDING),
      x + PADDING,
      y + ROW_HEIGHT / 2,
    );
  }
}
