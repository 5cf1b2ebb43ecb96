// Where the boxes of a flame graph lie. Positions are fractions of its width.

export interface FlameNode<Self> {
  /** Tells it from its siblings, and has no dot. */
  key: string;
  name: string;
  weight: number;
  children?: () => Self[];
}

export interface Box<Node> {
  node: Node;
  parent?: Box<Node>;
  depth: number;
  left: number;
  width: number;
}

export interface Layout<Node> {
  /** By depth, and from left to right. */
  rows: Box<Node>[][];
  /** The deepest box that has all the width by the user's choice. */
  zoomed: Box<Node>;
}

/** About half a pixel on a laptop. */
const MIN_WIDTH = 1 / 2500;
const MAX_BOXES = 100_000;

/** `zoom` has the keys from below the root, joined by dots. It is followed as far as it leads. */
export function layOut<Node extends FlameNode<Node>>(root: Node, zoom: string): Layout<Node> {
  let zoomed: Box<Node> = { node: root, depth: 0, left: 0, width: 1 };
  const rows = [[zoomed]];
  for (const key of zoom.split(".")) {
    const node = zoomed.node.children?.().find((child) => child.key === key);
    if (!node) break;
    zoomed = { node, parent: zoomed, depth: rows.length, left: 0, width: 1 };
    rows.push([zoomed]);
  }
  for (let boxes = 0; boxes < MAX_BOXES;) {
    const row: Box<Node>[] = [];
    for (const parent of rows[rows.length - 1]) {
      let left = parent.left;
      for (const node of parent.node.children?.() ?? []) {
        const width = node.weight / zoomed.node.weight;
        if (width >= MIN_WIDTH) row.push({ node, parent, depth: rows.length, left, width });
        left += width;
      }
    }
    if (!row.length) break;
    rows.push(row);
    boxes += row.length;
  }
  return { rows, zoomed };
}

export function zoomTo<Node extends FlameNode<Node>>(box: Box<Node>): string {
  const keys = [];
  for (; box.parent; box = box.parent) keys.push(box.node.key);
  return keys.reverse().join(".");
}
