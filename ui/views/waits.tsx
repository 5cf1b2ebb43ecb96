// Where threads waited, and for what.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { once } from "../analysis/collections";
import {
  groupWaits,
  kindOf,
  placesOf,
  sitesOf,
  targetOf,
  verdictOf,
  type WaitGroup,
} from "../analysis/waits";
import { STATES } from "../components/colours";
import { FunctionName, toCallers } from "../components/columns";
import { count, seconds } from "../components/format";
import type { Column } from "../components/grid";
import { Dot } from "../components/legend";
import { Switch, Toolbar } from "../components/toolbar";
import { useViewModel, type ViewModel } from "../view-model";
import { WaitTable, rowsOfCallers, type WaitRow } from "./wait-table";

export function kindColumn({ recording }: ViewModel): Column<WaitRow> {
  return {
    key: "kind",
    title: "Kind",
    width: 108,
    isText: true,
    value: ({ group }) => (group ? kindOf(recording, group.cause).key : null),
    show: ({ group }) => {
      const { title, state } = kindOf(recording, group!.cause);
      return (
        <>
          <Dot {...STATES[state]} />
          {title}
        </>
      );
    },
  };
}

function rowOf({ recording, tree }: ViewModel, group: WaitGroup): WaitRow {
  const fn = recording.causes.site[group.cause];
  const { name } = recording.functions[fn];
  const targets = once(() => groupWaits(group.members, (cause) => targetOf(recording, cause)));
  const show = (): JSX.Element => (
    <>
      <FunctionName fn={fn} to={toCallers(fn, "off-cpu")} />
      {targets().length > 0 && (
        <span class="target">
          on {targets()[0].key}
          {targets().length > 1 && ` and ${count(targets().length - 1)} more`}
        </span>
      )}
      {verdictOf(recording, group.cause) === "stuck" && <span class="tag stuck">stuck</span>}
    </>
  );
  const children = once(() =>
    rowsOfCallers(
      placesOf(tree, group.members).flatMap((place) =>
        place.fn === fn ? (place.children?.() ?? []) : [place],
      ),
    ),
  );
  return { key: group.key, weight: group.weight, name, group, show, children };
}

const HINTS: Record<string, string> = {
  "": "A stuck thread has work in hand, and its wait does not end.",
  unknown: "Nothing shows whether these threads have work.",
  idle: "An idle thread had nothing to do.",
};

export function Waits(): JSX.Element {
  const model = useViewModel();
  const { waits, active, idle } = model.waits();
  const groupOf = (cause: number): string => verdictOf(model.recording, cause).replace("stuck", "");
  const hasUnknown = useMemo(
    () => waits.some(({ cause }) => groupOf(cause) === "unknown"),
    [waits],
  );
  const choices = { "": "Waiting", ...(hasUnknown && { unknown: "Unknown cause" }), idle: "Idle" };
  const shown = Object.hasOwn(choices, model.state.group) ? model.state.group : "";
  const rows = useMemo(() => {
    const chosen = waits.filter(({ cause }) => groupOf(cause) === shown);
    return sitesOf(model.recording, chosen).map((group) => rowOf(model, group));
  }, [waits, shown, model.tree]);
  return (
    <>
      <Toolbar hint={`${HINTS[shown]} A row's longest wait leads to the timeline.`}>
        <Switch navigation={model} name="group" choices={choices} />
        <span class="whole">
          <b>{seconds(active)}</b> of waiting, and {seconds(idle)} more of being idle
        </span>
      </Toolbar>
      <WaitTable
        label="Waits"
        rows={rows}
        whole={shown === "idle" ? idle : active}
        columns={[kindColumn(model)]}
        title="Function"
      />
    </>
  );
}
