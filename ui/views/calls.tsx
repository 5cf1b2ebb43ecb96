// The counted functions, each between its callers and its callees.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { groupBy } from "../analysis/branches";
import {
  countedOf,
  edgesOf,
  samplesOutsideProbes,
  type CallCount,
  type Counted,
  type Edge,
} from "../analysis/calls";
import { costsByNode, profileOf, rankFunctions } from "../analysis/profile";
import { functionsIn } from "../analysis/selection";
import { moduleOf } from "../data/recording";
import {
  FunctionName,
  functionColumn,
  numberColumn,
  timeColumn,
  toCallers,
} from "../parts/columns";
import { count, duration, plural } from "../parts/format";
import { Search, matcherOf } from "../parts/frame";
import { Grid } from "../parts/grid";
import { Toolbar } from "../parts/toolbar";
import { useScene, type Scene } from "../scene";

interface Row extends CallCount, Partial<Omit<Counted, keyof CallCount>> {
  key: string;
  fn: number;
  relation?: "from" | "calls";
  self?: number;
  total?: number;
  children?: () => Row[];
}

function rowsOf({ recording, selection, skeleton, frames, state }: Scene): Row[] {
  const edges = edgesOf(selection);
  const [into, outOf] = [
    groupBy(edges, (edge) => edge.callee),
    groupBy(edges, (edge) => edge.caller),
  ];
  const ranked = rankFunctions(
    profileOf(skeleton, costsByNode(selection, samplesOutsideProbes(recording))),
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
  const scene = useScene();
  const all = useMemo(() => rowsOf(scene), [scene.selection, scene.skeleton]);
  const rows = useMemo(() => {
    const matches = matcherOf(scene.state.search);
    return all.filter(({ fn }) => matches(scene.recording.functions[fn].name));
  }, [all, scene.state.search]);
  return (
    <>
      <Toolbar hint="Counts are exact unless tagged. Times come from samples, less those that fell in a probe.">
        <Search {...scene} />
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
          { ...functionColumn(scene), show: Name },
        ]}
        startsOpen={(row) => row === rows[0]}
        onEnter={({ fn }) => scene.go(toCallers(fn))}
      />
    </>
  );
}
