// The functions in which the time went, each with the callers that it went there for.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { bottomUp, once, type Branch } from "../analysis/branches";
import { rankModules, type Cost } from "../analysis/profile";
import { CODE } from "../parts/colours";
import { RowLink, functionColumn, numberColumn, toCallers, weightColumns } from "../parts/columns";
import { Dot, Search, matcherOf } from "../parts/frame";
import { Grid, type Column } from "../parts/grid";
import { Switch, Toolbar, Whole } from "../parts/toolbar";
import { useScene, type Scene } from "../scene";

interface Costed extends Cost {
  /** A caller's row has none. */
  total?: Cost;
}

function costColumns(scene: Scene): Column<Costed>[] {
  return [
    ...weightColumns<Costed>(scene, "self_", "Self", (row) => row.weight),
    numberColumn("self_samples", "Samples", (row) => row.samples),
    ...weightColumns<Costed>(scene, "total_", "Total", (row) => row.total?.weight ?? null),
  ];
}

export function FunctionTable({ limit }: { limit?: number }): JSX.Element {
  const scene = useScene();
  const { recording, profile, functions } = scene;
  const search = limit ? "" : scene.state.search;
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
      columns={[...costColumns(scene), functionColumn(scene)]}
      onEnter={({ fn }) => scene.go(toCallers(fn))}
    />
  );
}

function ModuleTable(): JSX.Element {
  const scene = useScene();
  const rows = useMemo(
    () =>
      rankModules(scene.profile()).map(({ key, self, total }) => ({
        key: String(key),
        ...scene.recording.modules[key],
        ...self,
        total,
      })),
    [scene.profile],
  );
  const name: Column<(typeof rows)[number]> = {
    key: "module",
    title: "Module",
    value: (row) => row.name,
    show: (row) => (
      <>
        <Dot {...CODE[row.kind]} />
        <RowLink to={{ module: row.name, group: "" }}>{row.name || "[no module]"}</RowLink>
        {row.path !== row.name && <span class="aside">{row.path}</span>}
      </>
    ),
  };
  return (
    <Grid
      label="Modules"
      rows={rows}
      columns={[...costColumns(scene), name]}
      onEnter={(row) => scene.go({ module: row.name, group: "" })}
    />
  );
}

export function BottomUp(): JSX.Element {
  const scene = useScene();
  const byModule = scene.state.group === "modules";
  return (
    <>
      <Toolbar hint="Self is its own code, and total adds what it calls. → opens a row's callers.">
        <Switch navigation={scene} name="group" choices={{ "": "Functions", modules: "Modules" }} />
        {!byModule && <Search {...scene} />}
        <Whole />
      </Toolbar>
      {byModule ? <ModuleTable /> : <FunctionTable />}
    </>
  );
}
