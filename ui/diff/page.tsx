// The page of a comparison: its findings, and a flame graph that has their colours.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { numberColumn, textColumn } from "../components/columns";
import { plural, share } from "../components/format";
import { Grid, type Column } from "../components/grid";
import { Header } from "../components/header";
import { Legend, type Swatch } from "../components/legend";
import { Search } from "../components/search";
import { Switch, Toolbar } from "../components/toolbar";
import { Flame } from "../flame/flame";
import { useNavigation } from "../state";
import type { Call, Comparison, Finding } from "./comparison";

const GREW = { title: "Grew", colour: "#f07c6c" };
const PART_GREW = { title: "A small part grew", colour: "#f6c9c1" };
const SAME = { title: "Within the noise", colour: "#d5d9df" };
const PART_SHRANK = { title: "A small part shrank", colour: "#bdd7f4" };
const SHRANK = { title: "Shrank", colour: "#6fa9ec" };

/** A change of this much of a box gives it the full colour. */
const MIN_LARGE_CHANGE = 0.05;
const MAX_VISIBLE_ROWS = 6;

function swatchOf({ change, before, after }: Call): Swatch {
  const isLarge = Math.abs(change) >= MIN_LARGE_CHANGE * Math.min(before, after);
  if (change > 0) return isLarge ? GREW : PART_GREW;
  if (change < 0) return isLarge ? SHRANK : PART_SHRANK;
  return SAME;
}

const percent = (value: number): string => `${value.toFixed(1)}%`;
const signed = (value: number): string => (value > 0 ? "+" : "") + percent(value);

const COLUMNS: Column<Finding>[] = [
  numberColumn("change_percent", "Change", (row) => row.change_percent, signed),
  numberColumn("noise_percent", "Noise", (row) => row.noise_percent, percent),
  numberColumn("growth_percent", "Growth", (row) => row.growth_percent, signed),
  numberColumn("before_percent", "Before", (row) => row.before_percent, percent),
  numberColumn("after_percent", "After", (row) => row.after_percent, percent),
  textColumn("scope", "Time", (row) => row.scope, 64),
  textColumn("verdict", "Verdict", (row) => row.verdict, 76),
  textColumn("function", "Function", (row) => row.function),
  textColumn("module", "Module", (row) => row.module, 150),
  textColumn("caller", "Mostly from", (row) => row.caller, 220),
];

export function DiffPage({ metadata, findings, rootOf }: Comparison): JSX.Element {
  const navigation = useNavigation();
  const side = navigation.state.view === "before" ? "before" : "after";
  const root = useMemo(() => rootOf(side), [side]);
  const describe = (call: Call): JSX.Element => (
    <>
      <b>{call.change ? signed((100 * call.change) / (root.before || root.after)) : SAME.title}</b>
      <span>
        {share(call.before, root.before)} before, {share(call.after, root.after)} after
      </span>
      {call.name}
      <span class="aside">{call.module}</span>
    </>
  );
  const names = [metadata.before, metadata.after].map(
    ({ path, samples }) => `${path} (${plural(samples, "sample")})`,
  );
  return (
    <>
      <Header title={names.join(" → ")} />
      <main class="comparison" aria-label="Comparison" data-state={navigation.href({})}>
        <p class="verdict">{metadata.sentences}</p>
        {metadata.warnings.map((warning) => (
          <p class="notice" key={warning}>
            {warning}
          </p>
        ))}
        {findings.length > 0 && (
          <div class="changes" style={{ "--rows": Math.min(findings.length, MAX_VISIBLE_ROWS) }}>
            <Grid<Finding>
              label="Changes"
              rows={findings}
              columns={COLUMNS}
              onCurrent={(row) => navigation.replace({ search: row.function })}
            />
          </div>
        )}
        <Toolbar hint="Code that is gone shows only in the widths from before.">
          <Switch
            navigation={navigation}
            name="view"
            choices={{ before: "Widths before", "": "Widths after" }}
          />
          <Search {...navigation} />
          <Legend items={[GREW, PART_GREW, SAME, PART_SHRANK, SHRANK]} />
        </Toolbar>
        {root.weight ? (
          <Flame<Call>
            root={root}
            navigation={navigation}
            colourOf={(call) => swatchOf(call).colour}
            describe={describe}
          />
        ) : (
          <p class="empty">Nothing passes the filters in this recording.</p>
        )}
      </main>
    </>
  );
}
