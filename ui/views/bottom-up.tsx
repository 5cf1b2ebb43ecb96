// The functions in which the time went, each with the callers that it went there for.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { bottomUp, type Branch } from "../analysis/branches";
import { once } from "../analysis/collections";
import { rankModules, type Cost } from "../analysis/profile";
import { swatchOfCode } from "../components/colours";
import {
  RowLink,
  functionColumn,
  numberColumn,
  toCallers,
  weightColumns,
} from "../components/columns";
import { Grid, type Column } from "../components/grid";
import { Dot } from "../components/legend";
import { Search, matcherOf } from "../components/search";
import { Switch, Toolbar, Total } from "../components/toolbar";
import { useViewModel, type ViewModel } from "../view-model";

interface Costed extends Cost {
  /** A caller's row has none. */
  total?: Cost;
}

function costColumns(model: ViewModel): Column<Costed>[] {
  return [
    ...weightColumns<Costed>(model, "self_", "Self", (row) => row.weight),
    numberColumn("self_samples", "Samples", (row) => row.samples),
    ...weightColumns<Costed>(model, "total_", "Total", (row) => row.total?.weight ?? null),
  ];
}

export function FunctionTable({ limit }: { limit?: number }): JSX.Element {
  const model = useViewModel();
  const { recording, profile, functions } = model;
  const search = limit ? "" : model.state.search;
  const rows = useMemo(() => {
    const branches = once(() => new Map(bottomUp(profile()).map((branch) => [branch.fn, branch])));
    const matches = matcherOf(search);
    return functions()
      .filter(({ key, self }) => matches(recording.functions[key].name) && (!limit || self.weight))
      .slice(0, limit)
      .map(({ key: fn, self, total }): Branch & Costed => ({
        key: String(fn),
        fn,
        name: recording.functions[fn].name,
        inlined: false,
        ...self,
        total,
        children: self.samples && !limit ? () => branches().get(fn)!.children?.() ?? [] : undefined,
      }));
  }, [profile, search]);
  return (
    <Grid
      label="Functions"
      rows={rows}
      columns={[...costColumns(model), functionColumn(model)]}
      onEnter={({ fn }) => model.go(toCallers(fn))}
    />
  );
}

function ModuleTable(): JSX.Element {
  const model = useViewModel();
  const rows = useMemo(
    () =>
      rankModules(model.profile()).map(({ key, self, total }) => ({
        key: String(key),
        ...model.recording.modules[key],
        ...self,
        total,
      })),
    [model.profile],
  );
  const name: Column<(typeof rows)[number]> = {
    key: "module",
    title: "Module",
    value: (row) => row.name,
    show: (row) => (
      <>
        <Dot {...swatchOfCode(model.recording, row.kind)} />
        <RowLink to={{ module: row.name, group: "" }}>{row.name || "[no module]"}</RowLink>
        {row.path !== row.name && <span class="aside">{row.path}</span>}
      </>
    ),
  };
  return (
    <Grid
      label="Modules"
      rows={rows}
      columns={[...costColumns(model), name]}
      onEnter={(row) => model.go({ module: row.name, group: "" })}
    />
  );
}

export function BottomUp(): JSX.Element {
  const model = useViewModel();
  const byModule = model.state.group === "modules";
  return (
    <>
      <Toolbar hint="Self is its own code, and total adds what it calls. → opens a row's callers.">
        <Switch navigation={model} name="group" choices={{ "": "Functions", modules: "Modules" }} />
        {!byModule && <Search {...model} />}
        <Total />
      </Toolbar>
      {byModule ? <ModuleTable /> : <FunctionTable />}
    </>
  );
}
