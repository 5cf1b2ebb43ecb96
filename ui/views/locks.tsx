// Each lock, with the code that waited for it and the code that held it meanwhile.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { callerTrees } from "../analysis/branches";
import { callOf } from "../analysis/call-tree";
import { groupBy, once } from "../analysis/collections";
import { holdersOf, type Blame } from "../analysis/holders";
import { locksOf, placesOf, targetOf, weightOf } from "../analysis/waits";
import { plural, seconds, threadName } from "../components/format";
import { Toolbar } from "../components/toolbar";
import { useViewModel, type ViewModel } from "../view-model";
import { WaitTable, rowsOfCallers, type WaitRow } from "./wait-table";

function rowsOfHolders({ recording, tree }: ViewModel, blamed: Blame[]): WaitRow[] {
  const { node, site, thread, owner } = recording.holders;
  const callers = (some: Blame[], lead: string): WaitRow[] => {
    const costs = some.map(({ holder, weight }) => ({
      call: callOf(tree, node[holder], site[holder]),
      weight,
      samples: 1,
    }));
    return rowsOfCallers(callerTrees(tree, costs), lead);
  };
  const isRelease = ({ holder }: Blame): boolean => node[holder] > 0 && !owner[holder];
  const others = blamed
    .filter((each) => !isRelease(each))
    .flatMap(({ holder, weight }) => {
      const key = `by ${holder}`;
      if (!thread[holder]) return [{ key, weight, name: "no holder seen" }];
      const by = threadName(recording.threads[thread[holder]]);
      const name = owner[holder] ? `held to the end by ${by}` : `held by ${by}`;
      if (node[holder])
        return callers([{ holder, weight }], `${name} in`).map((row) => ({ ...row, key }));
      return [{ key, weight, name: owner[holder] === 2 ? `${name}, which has exited` : name }];
    });
  return [...callers(blamed.filter(isRelease), "released in"), ...others].map((row) => ({
    ...row,
    key: `held ${row.key}`,
  }));
}

function rowsOf(model: ViewModel): WaitRow[] {
  const { recording, tree, selection } = model;
  const { lock } = recording.causes;
  const held = once(() =>
    groupBy(
      holdersOf(selection, model.waits().waits),
      ({ holder }) => recording.holders.lock[holder],
    ),
  );
  return locksOf(recording, model.waits().waits).map((group) => ({
    key: group.key,
    weight: group.weight,
    name: targetOf(recording, group.cause),
    show: () => <b>{targetOf(recording, group.cause)}</b>,
    group,
    children: once(() => [
      ...rowsOfHolders(model, held().get(lock[group.cause]) ?? []),
      ...rowsOfCallers(placesOf(tree, group.members), "waited in"),
    ]),
  }));
}

export function Locks(): JSX.Element {
  const model = useViewModel();
  const rows = useMemo(() => rowsOf(model), [model.waits, model.tree]);
  const whole = weightOf(rows);
  return (
    <>
      <Toolbar hint="Each lock's time is shown twice: by where its holder released or holds it, and by who waited.">
        <span class="whole">
          <b>{seconds(whole)}</b> of waiting for {plural(rows.length, "lock")}
        </span>
      </Toolbar>
      <WaitTable
        label="Locks"
        rows={rows}
        whole={whole}
        title="Lock"
        startsOpen={(row, depth) => !depth && row.weight >= whole / 20}
      />
    </>
  );
}
