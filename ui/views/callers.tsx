// One function between its callers and its callees.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { neighboursOf, type Ranked } from "../analysis/profile";
import {
  amountOf,
  functionColumn,
  shareColumn,
  toCallers,
  weightColumns,
} from "../components/columns";
import { share } from "../components/format";
import { Grid } from "../components/grid";
import { Search, matcherOf } from "../components/search";
import { Toolbar, Total } from "../components/toolbar";
import { rowFrom } from "../state";
import { useViewModel } from "../view-model";

const rowOf = ({ key, self, total }: Ranked): Row => ({ key: String(key), fn: key, self, total });

interface Row extends Omit<Ranked, "key"> {
  key: string;
  fn: number;
}

function Side({ fn, side }: { fn: number; side: "callers" | "callees" }): JSX.Element {
  const model = useViewModel();
  const profile = model.profile();
  const rows = useMemo(() => neighboursOf(profile, fn, side).map(rowOf), [profile, fn]);
  const title = side === "callers" ? "Called by" : "Calls";
  return (
    <Grid
      label={title}
      rows={rows}
      columns={[
        ...weightColumns<Row>(model, "", "Share", (row) => row.total.weight),
        functionColumn(model, title),
      ]}
      empty={`No sample shows ${side === "callers" ? "a caller" : "a call"}.`}
      onEnter={(row) => model.go(toCallers(row.fn))}
    />
  );
}

function Focus({ fn }: { fn: number }): JSX.Element {
  const { recording, functions, profile, metric, href } = useViewModel();
  const { places } = recording;
  const ranked = functions().find(({ key }) => key === fn);
  const figure = (weight = 0): JSX.Element => (
    <>
      <b>{share(weight, profile().whole.weight)}</b> ({amountOf(metric, weight)})
    </>
  );
  const hasLines = places.function.some((other, place) => other === fn && places.line[place]);
  return (
    <div class="focus">
      <h2>{recording.functions[fn].name}</h2>
      <p>
        {figure(ranked?.total.weight)} in all, and {figure(ranked?.self.weight)} in its own code.{" "}
        {hasLines && <a href={href({ view: "source", fn: String(fn), file: "" })}>Its lines</a>}
      </p>
    </div>
  );
}

export function Callers(): JSX.Element {
  const model = useViewModel();
  const { recording, state, functions } = model;
  const rows = useMemo(() => {
    const matches = matcherOf(state.search);
    return functions()
      .filter(({ key }) => matches(recording.functions[key].name))
      .map(rowOf);
  }, [functions, state.search]);
  const chosen = rowFrom(state.fn, recording.functions.length);
  const fn = chosen < 0 ? rows.at(0)?.fn : chosen;
  const { weight } = model.profile().whole;
  return (
    <>
      <Toolbar hint="Choose a function on the left, and walk along its callers and callees.">
        <Search {...model} />
        <Total />
      </Toolbar>
      <div class="split">
        <Grid
          label="Functions"
          rows={rows}
          columns={[
            shareColumn<Row>("self_percent", "Self", (row) => row.self.weight, weight),
            shareColumn<Row>("total_percent", "Total", (row) => row.total.weight, weight),
            functionColumn(model),
          ]}
          current={String(fn)}
          onCurrent={(row) => model.replace({ fn: row.key })}
        />
        {fn !== undefined && (
          <div class="stack">
            <Side fn={fn} side="callers" />
            <Focus fn={fn} />
            <Side fn={fn} side="callees" />
          </div>
        )}
      </div>
    </>
  );
}
