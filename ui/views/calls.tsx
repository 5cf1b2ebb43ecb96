// The counted functions, each between its callers and its callees.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import {
  countedOf,
  edgesOf,
  samplesOutsideProbes,
  type CallCount,
  type Counted,
  type Edge,
} from "../analysis/calls";
import { groupBy } from "../analysis/collections";
import { costsByNode, profileOf, rankFunctions } from "../analysis/profile";
import { functionsIn } from "../analysis/selection";
import {
  FunctionName,
  functionColumn,
  numberColumn,
  timeColumn,
  toCallers,
} from "../components/columns";
import { count, duration, plural } from "../components/format";
import { Grid } from "../components/grid";
import { Search, matcherOf } from "../components/search";
import { Toolbar } from "../components/toolbar";
import { moduleOf } from "../data/recording";
import { useViewModel, type ViewModel } from "../view-model";

interface Row extends CallCount, Partial<Omit<Counted, keyof CallCount>> {
  key: string;
  fn: number;
  relation?: "from" | "calls";
  self?: number;
  total?: number;
  children?: () => Row[];
}

function rowsOf({ recording, selection, tree, frames, state }: ViewModel): Row[] {
  const edges = edgesOf(selection);
  const [into, outOf] = [
    groupBy(edges, (edge) => edge.callee),
    groupBy(edges, (edge) => edge.caller),
  ];
  const ranked = rankFunctions(
    profileOf(tree, costsByNode(selection, samplesOutsideProbes(recording))),
  );
  const costs = new Map(ranked.map((row) => [row.key, row]));
  const isChosen = functionsIn(recording, state.module);
  const link = (relation: "from" | "calls") => (edge: Edge) => {
    const fn = relation === "from" ? edge.caller : edge.callee;
    return { ...edge, key: `${relation} ${fn}`, fn, relation };
  };
  return countedOf(selection, edges)
    .filter(({ fn }) => isChosen[fn] && !(frames === "user" && moduleOf(recording, fn).isSystem))
    .map((counted) => {
      const { fn } = counted;
      const links = [
        ...(into.get(fn) ?? []).map(link("from")),
        ...(outOf.get(fn) ?? []).map(link("calls")),
      ];
      return {
        ...counted,
        key: String(fn),
        self: costs.get(fn)?.self.weight ?? 0,
        total: costs.get(fn)?.total.weight ?? 0,
        children: links.length ? () => links : undefined,
      };
    })
    .sort((one, other) => other.total - one.total || other.calls - one.calls);
}

function Name({ fn, relation, notes = [] }: Row): JSX.Element {
  return (
    <>
      {relation && <span class="aside">{relation}</span>}
      <FunctionName fn={fn} />
      {notes.map((note) => (
        <span key={note} class="tag">
          {note}
        </span>
      ))}
    </>
  );
}

export function Calls(): JSX.Element {
  const model = useViewModel();
  const all = useMemo(() => rowsOf(model), [model.selection, model.tree]);
  const rows = useMemo(() => {
    const matches = matcherOf(model.state.search);
    return all.filter(({ fn }) => matches(model.recording.functions[fn].name));
  }, [all, model.state.search]);
  return (
    <>
      <Toolbar hint="Counts are exact unless tagged. Times come from samples, less those that fell in a probe.">
        <Search {...model} />
        <span class="whole">
          <b>
            {plural(
              all.reduce((sum, row) => sum + row.calls, 0),
              "call",
            )}
          </b>{" "}
          of {plural(all.length, "function")}
        </span>
      </Toolbar>
      <Grid<Row>
        label="Counted calls"
        rows={rows}
        columns={[
          numberColumn("calls", "Calls", (row) => row.calls, count, 116),
          numberColumn("recursive_calls", "Recursive", (row) => row.recursive || null),
          numberColumn("tail_calls", "Tail calls", (row) => row.tail || null),
          timeColumn("self_seconds", "Self", (row) => row.self ?? null),
          timeColumn("total_seconds", "Total", (row) => row.total ?? null),
          timeColumn("seconds_per_call", "Per call", (row) => row.perCall ?? null, duration),
          { ...functionColumn(model), show: Name },
        ]}
        startsOpen={(row) => row === rows[0]}
        onEnter={({ fn }) => model.go(toCallers(fn))}
      />
    </>
  );
}
