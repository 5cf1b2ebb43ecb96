// A table, or a tree of rows, that sorts and works from the keyboard. Only the visible rows are
// in the document, so their number does not matter.
import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { flatten, heaviestPath, type GridRow, type Line } from "./grid-lines";

export interface Column<Row> {
  /** As in `stackout report --format json`, where that has the same figure. */
  key: string;
  title: ComponentChildren;
  hint?: string;
  /** In pixels. The one column without it takes the rest, and shows the tree. */
  width?: number;
  isText?: boolean;
  value: (row: Row) => number | string | null;
  show: (row: Row) => ComponentChildren;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  startsOpen?: (row: Row, depth: number) => boolean;
  /** The key of the top row that has the cursor, if the view keeps that. */
  current?: string;
  onCurrent?: (row: Row) => void;
  onEnter?: (row: Row) => void;
  /** For the left and right arrows, where there is no tree. */
  onStep?: (row: Row, step: number) => void;
  keepsOrder?: boolean;
  /** What it says when it has no rows. */
  empty?: string;
}

const ROW_HEIGHT = 24;
const INDENT = 12;
const MIN_NAME_WIDTH = 240;

export function Grid<Row extends GridRow<Row>>(props: Props<Row>): JSX.Element {
  const { rows, columns, startsOpen } = props;
  const id = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const [scrolled, setScrolled] = useState(0);
  const [toggled, setToggled] = useState(new Map<string, boolean>());
  const [sort, setSort] = useState({ key: "", sign: 1 });
  const [picked, setPicked] = useState("");
  const lines = useMemo(() => {
    const value = columns.find(({ key }) => key === sort.key)?.value;
    return flatten(rows, toggled, startsOpen, value && { value, sign: sort.sign });
  }, [rows, toggled, sort]);
  const currentPath = props.current ?? picked;
  const at = useMemo(
    () => lines.findIndex(({ path }) => path === currentPath),
    [lines, currentPath],
  );
  const isTree = useMemo(() => rows.some((row) => row.children), [rows]);

  useLayoutEffect(() => {
    const view = scroller.current!;
    const top = at * ROW_HEIGHT;
    const lowest = top + 2 * ROW_HEIGHT - view.clientHeight;
    if (at < 0 || (view.scrollTop <= top && view.scrollTop >= lowest)) return;
    const nearest = Math.min(top, Math.max(view.scrollTop, lowest));
    const isFar = Math.abs(nearest - view.scrollTop) > 2 * ROW_HEIGHT;
    view.scrollTop = isFar ? (top + lowest) / 2 : nearest;
    setScrolled(view.scrollTop);
  }, [currentPath]);

  function moveTo(line: Line<Row> | undefined): void {
    if (!line) return;
    setPicked(line.path);
    props.onCurrent?.(line.row);
  }

  function setOpen(paths: string[], isOpen: boolean): void {
    setToggled(new Map([...toggled, ...paths.map((path) => [path, isOpen] as const)]));
  }

  function onKeyDown(event: KeyboardEvent): void {
    const line = lines[Math.max(at, 0)];
    if (!line || event.target !== event.currentTarget || event.altKey) return;
    const page = Math.floor(scroller.current!.clientHeight / ROW_HEIGHT) - 2;
    const move = (step: number) => (): void =>
      moveTo(lines[Math.max(0, Math.min(at + step, lines.length - 1))]);
    const actions: Record<string, (() => void) | undefined> = {
      ArrowDown: move(1),
      ArrowUp: move(-1),
      PageDown: move(page),
      PageUp: move(-page),
      Home: move(-Infinity),
      End: move(Infinity),
      Enter: () => props.onEnter?.(line.row),
      "*": () => setOpen(heaviestPath(line), true),
      ArrowRight: () => {
        if (props.onStep) props.onStep(line.row, 1);
        else if (line.isOpen) move(1)();
        else setOpen([line.path], true);
      },
      ArrowLeft: () => {
        if (props.onStep) props.onStep(line.row, -1);
        else if (line.isOpen) setOpen([line.path], false);
        else moveTo(line.parent);
      },
    };
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]!();
  }

  function heading(column: Column<Row>): JSX.Element {
    const isText = column.isText ?? !column.width;
    const sign = sort.key === column.key ? -sort.sign : isText ? 1 : -1;
    const order = sort.key !== column.key ? undefined : sort.sign > 0 ? "ascending" : "descending";
    return (
      <div role="columnheader" class={isText ? "text" : "number"} aria-sort={order}>
        {props.keepsOrder || typeof column.title !== "string" ? (
          column.title
        ) : (
          <button title={column.hint} onClick={() => setSort({ key: column.key, sign })}>
            {column.title}
          </button>
        )}
      </div>
    );
  }

  function cell(column: Column<Row>, line: Line<Row>): JSX.Element {
    const value = column.value(line.row);
    return (
      <div
        role="gridcell"
        class={(column.isText ?? !column.width) ? "text" : "number"}
        data-key={column.key}
        data-value={value ?? undefined}
        title={typeof value === "string" ? value : undefined}
      >
        {isTree && !column.width && (
          <span
            class={line.row.children ? "twisty" : "twisty none"}
            style={{ marginLeft: `${line.depth * INDENT}px` }}
            onClick={(event) =>
              setOpen(
                event.shiftKey ? heaviestPath(line) : [line.path],
                event.shiftKey || !line.isOpen,
              )
            }
          />
        )}
        {value !== null && column.show(line.row)}
      </div>
    );
  }

  const first = Math.max(0, Math.min(Math.floor(scrolled / ROW_HEIGHT), lines.length - 1) - 4);
  const shown = lines.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 8);
  const nameWidth = MIN_NAME_WIDTH + INDENT * Math.max(0, ...shown.map(({ depth }) => depth));
  const widths = columns.map(({ width }) => (width ? `${width}px` : `minmax(${nameWidth}px, 1fr)`));
  return (
    <div
      class="grid"
      ref={scroller}
      role={isTree ? "treegrid" : "grid"}
      aria-label={props.label}
      aria-rowcount={lines.length + 1}
      aria-activedescendant={at < 0 ? undefined : `${id}-${at}`}
      tabIndex={0}
      style={{
        "--columns": widths.join(" "),
        "--min-width": `${columns.reduce((sum, { width }) => sum + (width ?? nameWidth), 0)}px`,
      }}
      onKeyDown={onKeyDown}
      onScroll={(event) => setScrolled(event.currentTarget.scrollTop)}
    >
      <div class="row head" role="row" aria-rowindex={1}>
        {columns.map(heading)}
      </div>
      <div
        role="rowgroup"
        style={{ height: `${lines.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` }}
      >
        {shown.map((line, index) => (
          <div
            key={line.path}
            id={`${id}-${first + index}`}
            class="row"
            role="row"
            aria-rowindex={first + index + 2}
            aria-level={isTree ? line.depth + 1 : undefined}
            aria-expanded={line.row.children && line.isOpen}
            aria-selected={first + index === at}
            onClick={() => moveTo(line)}
            onDblClick={() => setOpen([line.path], !line.isOpen)}
          >
            {columns.map((column) => cell(column, line))}
          </div>
        ))}
      </div>
      {!lines.length && <p class="empty">{props.empty ?? "Nothing here passes the filters."}</p>}
    </div>
  );
}
