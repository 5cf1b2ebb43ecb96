// The profile as a flame graph.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { bottomUp, topDown, type Branch } from "../analysis/branches";
import { once } from "../analysis/collections";
import { rank } from "../analysis/profile";
import { legendOfCode, swatchOfCode } from "../components/colours";
import { amountOf, toCallers } from "../components/columns";
import { plural, share } from "../components/format";
import { Legend } from "../components/legend";
import { Search, matcherOf } from "../components/search";
import { Switch, Toolbar } from "../components/toolbar";
import { moduleOf } from "../data/recording";
import { Flame } from "../flame/flame";
import { useViewModel } from "../view-model";

function Matches(): JSX.Element {
  const { recording, state, tree, profile } = useViewModel();
  const weight = useMemo(() => {
    const matches = matcherOf(state.search);
    const found = recording.functions.map(({ name }) => matches(name));
    return rank(profile(), 1, (call) => (found[tree.fn[call]] ? 0 : -1))[0]?.total.weight ?? 0;
  }, [profile, state.search]);
  return (
    <span class="whole" role="status">
      <b>{share(weight, profile().whole.weight)}</b> matches
    </span>
  );
}

export function FlameView(): JSX.Element {
  const model = useViewModel();
  const { recording, state, metric } = model;
  const profile = model.profile();
  const root = useMemo(() => {
    const all = { ...topDown(profile), name: "all" };
    return state.invert === "yes" ? { ...all, children: once(() => bottomUp(profile)) } : all;
  }, [profile, state.invert]);
  const legend = useMemo(() => legendOfCode(recording), []);
  const colours = useMemo(
    () => recording.modules.map(({ kind }) => swatchOfCode(recording, kind).colour),
    [],
  );
  const describe = ({ fn, name, inlined, weight, samples }: Branch): JSX.Element => (
    <>
      <b>{share(weight, root.weight)}</b>
      <span>
        {amountOf(metric, weight)}, {plural(samples, "sample")}
      </span>
      {fn === recording.judgements.labels.root ? (
        name
      ) : (
        <a href={model.href(toCallers(fn))}>{name}</a>
      )}
      {inlined && <span class="tag">inlined</span>}
      <span class="aside">{moduleOf(recording, fn).name}</span>
    </>
  );
  return (
    <>
      <Toolbar hint="Click a box to zoom in, and one above it to zoom out.">
        <Switch navigation={model} name="invert" choices={{ "": "Top-down", yes: "Inverted" }} />
        <Search {...model} />
        {state.search.trim() && <Matches />}
        <Legend items={legend} />
      </Toolbar>
      {root.weight ? (
        <Flame<Branch>
          root={root}
          navigation={model}
          colourOf={({ fn }) => colours[recording.functions[fn].module]}
          describe={describe}
        />
      ) : (
        <p class="empty">Nothing here passes the filters.</p>
      )}
    </>
  );
}
