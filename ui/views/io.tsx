// Wait time by file, peer and device, and the requests that reached a disk.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { once } from "../analysis/collections";
import {
  groupWaits,
  kindOf,
  placesOf,
  trafficOf,
  weightOf,
  type WaitGroup,
} from "../analysis/waits";
import { numberColumn, textColumn } from "../components/columns";
import { count, seconds } from "../components/format";
import type { Column } from "../components/grid";
import { Switch, Toolbar } from "../components/toolbar";
import { useViewModel, type ViewModel } from "../view-model";
import { WaitTable, rowsOfCallers, type WaitRow } from "./wait-table";
import { kindColumn } from "./waits";

interface Part {
  title: string;
  heading: string;
  groups: WaitGroup[];
  columns: Column<WaitRow>[];
  /** Its groups' keys are their names. */
  isTotal?: boolean;
}

function partsOf(model: ViewModel): Record<string, Part> {
  const { recording } = model;
  const { causes, strings } = recording;
  const { waits, requests } = model.waits();
  const io = waits.filter(({ cause }) => kindOf(recording, cause).state === "io");
  const active = io.filter(({ cause }) => !causes.idle[cause]);
  const idle = io.filter(({ cause }) => causes.idle[cause]);
  const deviceOf = (cause: number): string => strings[causes.device[cause]];
  const peers = new Map(
    recording.judgements.peers.map(([kind, object, peer]) => [`${kind} ${object}`, strings[peer]]),
  );
  const peerOf = (cause: number): string =>
    peers.get(`${causes.kind[cause]} ${causes.object[cause]}`) ?? "";
  const ofGroup =
    <Value,>(value: (group: WaitGroup) => Value) =>
    ({ group }: WaitRow) =>
      group ? value(group) : null;
  const device = textColumn(
    "device",
    "Device",
    ofGroup(({ cause }) => deviceOf(cause)),
    110,
  );
  const ofWaits = { heading: "File or peer", columns: [kindColumn(model), device] };
  const ofRequests = [
    numberColumn(
      "bytes",
      "Bytes",
      ofGroup(({ bytes }) => bytes),
      count,
      116,
    ),
    textColumn(
      "kind",
      "Kind",
      ofGroup(({ cause }) => ["", "read", "write"][causes.request[cause]]),
      70,
    ),
    device,
  ];
  const total = { columns: [], isTotal: true };
  return {
    "": { title: "Waits", groups: trafficOf(recording, active), ...ofWaits },
    requests: {
      title: "Disk requests",
      heading: "File",
      groups: trafficOf(recording, requests),
      columns: ofRequests,
    },
    devices: {
      title: "Devices",
      heading: "Device",
      groups: groupWaits(active, deviceOf),
      ...total,
    },
    peers: { title: "Peers", heading: "Peer", groups: groupWaits(active, peerOf), ...total },
    idle: { title: "Idle", groups: trafficOf(recording, idle), ...ofWaits },
  };
}

export function Io(): JSX.Element {
  const model = useViewModel();
  const { recording, tree, state } = model;
  const parts = useMemo(() => partsOf(model), [model.waits]);
  const offered = Object.entries(parts).filter(([, { groups }]) => groups.length);
  const [key, part] = offered.find(([key]) => key === state.group) ?? offered[0] ?? ["", parts[""]];
  const rows = useMemo(
    () =>
      part.groups.map((group) => ({
        key: group.key,
        weight: group.weight,
        name: part.isTotal
          ? group.key
          : recording.strings[recording.causes.object[group.cause]] || "[not known]",
        group,
        children: once(() => rowsOfCallers(placesOf(tree, group.members), "in")),
      })),
    [part, tree],
  );
  const whole = weightOf(part.isTotal ? parts[""].groups : rows);
  return (
    <>
      <Toolbar hint="A thread need not have waited for its disk requests. → opens the code behind a row.">
        <Switch
          navigation={model}
          name="group"
          value={key}
          choices={Object.fromEntries(offered.map(([key, { title }]) => [key, title]))}
        />
        <span class="whole">
          <b>{seconds(whole)}</b> in all
        </span>
      </Toolbar>
      <WaitTable
        key={key}
        label={part.title}
        rows={rows}
        whole={whole}
        columns={part.columns}
        title={part.heading}
      />
    </>
  );
}
