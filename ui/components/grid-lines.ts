// Turns a tree of rows into the lines that a grid shows.

export interface GridRow<Self> {
  /** Tells it from its siblings. */
  key: string;
  /** The heaviest first. */
  children?: () => Self[];
}

export interface Line<Row> {
  row: Row;
  /** Stays the same under another filter, so that open rows stay open. */
  path: string;
  depth: number;
  isOpen: boolean;
  parent?: Line<Row>;
}

export interface Order<Row> {
  value: (row: Row) => number | string | null;
  sign: number;
}

const MAX_AUTO_OPEN_DEPTH = 200;

function sorted<Row>(rows: Row[], order: Order<Row> | undefined): Row[] {
  if (!order) return rows;
  return rows
    .map((row) => ({ row, value: order.value(row) }))
    .sort(({ value: one }, { value: other }) =>
      one === null || other === null
        ? Number(one === null) - Number(other === null)
        : order.sign * (Number(one > other) - Number(one < other)),
    )
    .map(({ row }) => row);
}

export function flatten<Row extends GridRow<Row>>(
  rows: Row[],
  toggled: Map<string, boolean>,
  startsOpen: ((row: Row, depth: number) => boolean) | undefined,
  order: Order<Row> | undefined,
): Line<Row>[] {
  const lines: Line<Row>[] = [];
  const add = (siblings: Row[], depth: number, parent?: Line<Row>): void => {
    for (const row of sorted(siblings, order)) {
      const path = parent ? `${parent.path}/${row.key}` : row.key;
      const isOpen =
        row.children !== undefined &&
        (toggled.get(path) ?? (depth < MAX_AUTO_OPEN_DEPTH && !!startsOpen?.(row, depth)));
      const line = { row, path, depth, isOpen, parent };
      lines.push(line);
      if (isOpen) add(row.children!(), depth + 1, line);
    }
  };
  add(rows, 0);
  return lines;
}

/** The paths of a line and of its heaviest descendants. */
export function heaviestPath<Row extends GridRow<Row>>({ row, path }: Line<Row>): string[] {
  const paths = [path];
  for (let next = row.children?.()[0]; next && paths.length < MAX_AUTO_OPEN_DEPTH;) {
    paths.push(`${paths.at(-1)}/${next.key}`);
    next = next.children?.()[0];
  }
  return paths;
}
