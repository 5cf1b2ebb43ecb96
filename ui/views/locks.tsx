// Each lock, with the code that waited for it and the code that held it meanwhile.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { groupBy, once, upward } from "../analysis/branches";
import { holdersOf, type Blame } from "../analysis/holders";
import { callOf } from "../analysis/skeleton";
import { locksOf, placesOf, targetOf, weightOf } from "../analysis/waits";
import { plural, seconds, threadName } from "../parts/format";
import { Toolbar } from "../parts/toolbar";
import { useScene, type Scene } from "../scene";
import { WaitTable, rowsOfCallers, type WaitRow } from "./wait-table";

function rowsOfHolders({ recording, skeleton }: Scene, blamed: Blame[]): WaitRow[] {
  const { node, site, thread } = recording.holders;
  const strands = blamed
    .filter(({ holder }) => node[holder])
    .map(({ holder, weight }) => ({
      call: callOf(skeleton, node[holder], site[holder]),
      weight,
      samples: 1,
    }));
  const others = blamed
    .filter(({ holder }) => !node[holder])
    .map(({ holder, weight }) => ({
      key: `by ${holder}`,
      weight,
      name: thread[holder]
        ? `held by ${threadName(recording.threads[thread[holder]])}`
        : "no holder seen",
    }));
  return [...rowsOfCallers(upward(skeleton, strands), "released in"), ...others].map((row) => ({
    ...row,
    key: `held ${row.key}`,
  }));
}

function rowsOf(scene: Scene): WaitRow[] {
  const { recording, skeleton, selection } = scene;
  const { lock } = recording.causes;
  const held = once(() =>
    groupBy(
      holdersOf(selection, scene.waits().waits),
      ({ holder }) => recording.holders.lock[holder],
    ),
  );
  return locksOf(recording, scene.waits().waits).map((group) => ({
    key: group.key,
    weight: group.weight,
    name: targetOf(recording, group.cause),
    show: () => <b>{targetOf(recording, group.cause)}</b>,
    group,
    children: once(() => [
      ...rowsOfHolders(scene, held().get(lock[group.cause]) ?? []),
      ...rowsOfCallers(placesOf(skeleton, group.members), "waited in"),
    ]),
  }));
}

export function Locks(): JSX.Element {
  const scene = useScene();
  const rows = useMemo(() => rowsOf(scene), [scene.waits, scene.skeleton]);
  const whole = weightOf(rows);
  return (
    <>
      <Toolbar hint="Each lock's time is shown twice: by where its holder released it, and by who waited.">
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
