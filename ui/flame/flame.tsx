// A flame graph of any tree, with its root on top.
import type { ComponentChildren, JSX } from "preact";
import { useCallback, useMemo, useRef, useState } from "preact/hooks";
import { Canvas, type Paint } from "../components/canvas";
import { matcherOf } from "../components/search";
import type { Navigation } from "../state";
import { layOut, zoomTo, type Box, type FlameNode } from "./layout";
import { ROW_HEIGHT, paintFlame } from "./paint";

interface Props<Node> {
  /** Must stay the same object for as long as its weights and colours do. */
  root: Node;
  /** It uses the state's `zoom` and `search`. */
  navigation: Navigation;
  colourOf: (node: Node) => string;
  /** One line on the box under the pointer or the cursor. */
  describe: (node: Node) => ComponentChildren;
}

function neighbour<Node>(rows: Box<Node>[][], box: Box<Node>, key: string): Box<Node> | undefined {
  const row = rows[box.depth];
  if (key === "ArrowUp") return box.parent;
  if (key === "ArrowDown") return rows[box.depth + 1]?.find(({ parent }) => parent === box);
  return row[row.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
}

export function Flame<Node extends FlameNode<Node>>(props: Props<Node>): JSX.Element {
  const { root, colourOf, describe } = props;
  const { state, go } = props.navigation;
  const { rows, zoomed } = useMemo(() => layOut(root, state.zoom), [root, state.zoom]);
  const scroller = useRef<HTMLDivElement>(null);
  const [scrolled, setScrolled] = useState(0);
  const [picked, pick] = useState<Box<Node> | undefined>(undefined);
  const cursor = picked && rows[picked.depth]?.includes(picked) ? picked : zoomed;
  const paint = useCallback<Paint>(
    (context, width, height) => {
      const matches = state.search.trim() ? matcherOf(state.search) : undefined;
      const picture = { rows, scrolled, zoomedDepth: zoomed.depth, colourOf, matches };
      paintFlame(context, width, height, picture);
    },
    [rows, scrolled, state.search],
  );

  function boxUnder(event: MouseEvent): Box<Node> | undefined {
    const { left, top, width } = (event.currentTarget as Element).getBoundingClientRect();
    const x = (event.clientX - left) / width;
    return rows[Math.floor((event.clientY - top) / ROW_HEIGHT)]?.find(
      (box) => x >= box.left && x < box.left + box.width,
    );
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.altKey) return;
    if (event.key === "Enter") go({ zoom: zoomTo(cursor) });
    else if (event.key === "Escape") go({ zoom: "" });
    else if (event.key.startsWith("Arrow")) {
      const next = neighbour(rows, cursor, event.key) ?? cursor;
      const view = scroller.current!;
      const top = next.depth * ROW_HEIGHT;
      view.scrollTop = Math.min(
        top,
        Math.max(view.scrollTop, top + ROW_HEIGHT - view.clientHeight),
      );
      pick(next);
    } else return;
    event.preventDefault();
  }

  return (
    <div class="flame">
      <div
        class="flame-scroller"
        ref={scroller}
        tabIndex={0}
        role="application"
        aria-label="Flame graph. Arrows move, Enter zooms in, and Escape zooms out."
        onKeyDown={onKeyDown}
        onScroll={(event) => setScrolled(event.currentTarget.scrollTop)}
      >
        <div
          class="flame-rows"
          style={{ height: `${rows.length * ROW_HEIGHT}px` }}
          onMouseMove={(event) => pick(boxUnder(event) ?? cursor)}
          onClick={(event) => {
            const box = boxUnder(event);
            if (box) go({ zoom: zoomTo(box) });
          }}
        >
          <Canvas paint={paint} />
          <div
            class="flame-cursor"
            style={{
              left: `${100 * cursor.left}%`,
              width: `${100 * cursor.width}%`,
              top: `${cursor.depth * ROW_HEIGHT}px`,
              height: `${ROW_HEIGHT - 1}px`,
            }}
          />
        </div>
      </div>
      <p class="details" aria-live="polite">
        {describe(cursor.node)}
      </p>
    </div>
  );
}
