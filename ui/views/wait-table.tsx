// The table that waits, locks and I/O share: sums of waits, which open to the code behind them.
import type { ComponentChildren, JSX } from "preact";
import { type Branch } from "../analysis/branches";
import { once } from "../analysis/collections";
import type { WaitGroup } from "../analysis/waits";
import {
  FunctionName,
  RowLink,
  numberColumn,
  shareColumn,
  timeColumn,
  toCallers,
} from "../components/columns";
import { duration } from "../components/format";
import { Grid, type Column } from "../components/grid";
import type { Change } from "../state";
import { useViewModel, type ViewModel } from "../view-model";

export interface WaitRow {
  key: string;
  weight: number;
  name: string;
  /** In place of the plain name. */
  show?: () => ComponentChildren;
  /** The rows of callers have none. */
  group?: WaitGroup;
  link?: Change;
  children?: () => WaitRow[];
}

export function rowsOfCallers(branches: Branch[], lead = ""): WaitRow[] {
  return branches.map(({ key, fn, name, inlined, weight, children }) => ({
    key,
    weight,
    name,
    link: toCallers(fn, "off-cpu"),
    show: () => (
      <>
        {lead && <span class="aside">{lead}</span>}
        <FunctionName fn={fn} inlined={inlined} to={toCallers(fn, "off-cpu")} />
      </>
    ),
    children: children && once(() => rowsOfCallers(children())),
  }));
}

/** Leads to the longest of the waits in the timeline. */
function toLongest({ recording }: ViewModel, { span }: WaitGroup): Change | undefined {
  if (recording.causes.request[recording.spans.cause[span]]) return undefined;
  return { view: "timeline", wait: String(span), lane: "", sample: "" };
}

interface Props {
  label: string;
  rows: WaitRow[];
  /** What the shares are shares of. */
  whole: number;
  /** Between the figures and the name. */
  columns?: Column<WaitRow>[];
  title: string;
  startsOpen?: (row: WaitRow, depth: number) => boolean;
}

export function WaitTable({
  label,
  rows,
  whole,
  columns = [],
  title,
  startsOpen,
}: Props): JSX.Element {
  const model = useViewModel();
  const counted = ({ group }: WaitRow): WaitGroup | undefined => (group?.count ? group : undefined);
  const countOf = (row: WaitRow): number | null =>
    counted(row) ? Math.max(Math.round(row.group!.count), 1) : null;
  const linkOf = (row: WaitRow): Change | undefined =>
    row.group ? toLongest(model, row.group) : row.link;
  const longest: Column<WaitRow> = {
    ...timeColumn("longest_seconds", "Longest", (row) => counted(row)?.longest ?? null),
    show: (row) => {
      const [text, to] = [duration(row.group!.longest), linkOf(row)];
      return to ? <RowLink to={to}>{text}</RowLink> : text;
    },
  };
  return (
    <Grid<WaitRow>
      label={label}
      rows={rows}
      columns={[
        shareColumn("percent", "Share", (row) => row.weight, whole),
        timeColumn("seconds", "Time", (row) => row.weight),
        numberColumn("waits", "Count", countOf),
        longest,
        ...columns,
        { key: "name", title, value: (row) => row.name, show: (row) => row.show?.() ?? row.name },
      ]}
      startsOpen={startsOpen}
      onEnter={(row) => model.go(linkOf(row) ?? {})}
    />
  );
}
