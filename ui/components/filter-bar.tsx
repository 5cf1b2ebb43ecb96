// The filters that every view obeys.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { groupBy } from "../analysis/collections";
import type { Recording } from "../data/recording";
import { isFiltered, type State } from "../state";
import { useViewModel } from "../view-model";
import { instant } from "./format";

type Choice = [value: string, title: string];

const FRAMES: Choice[] = [
  ["all", "User and system"],
  ["user", "User only"],
  ["user-plus-one", "User, and system calls"],
];

const byTitle = (one: Choice, other: Choice): number =>
  one[1].localeCompare(other[1], "en", { numeric: true });

/** Each id, and each name that several of them share. */
function choicesOf(named: [id: number, name: string][]): Choice[] {
  const ids = [...new Map(named)];
  const shared = [...groupBy(named, ([, name]) => name)]
    .map(([name, same]) => [name, new Set(same.map(([id]) => id)).size] as const)
    .filter(([name, count]) => name && count > 1);
  return [
    ...shared.map(([name, count]): Choice => [name, `${name} (all ${count})`]).sort(byTitle),
    ...ids.map(([id, name]): Choice => [String(id), `${name} (${id})`]).sort(byTitle),
  ];
}

function modulesOf({ modules }: Recording): Choice[] {
  const names = new Map(modules.slice(1).map(({ name }) => [name.toLowerCase(), name]));
  return Array.from(names.values(), (name): Choice => [name, name]).sort(byTitle);
}

interface SelectProps {
  name: keyof State;
  title: string;
  choices: Choice[];
  /** Without it the filter can be off. */
  value?: string;
}

function Select({ name, title, choices, value }: SelectProps): JSX.Element {
  const { state, go } = useViewModel();
  const chosen = value ?? state[name];
  const options = useMemo(() => {
    const all: Choice[] = value ? [...choices] : [["", "All"], ...choices];
    if (!all.some(([key]) => key === chosen)) all.push([chosen, chosen]);
    return all.map(([key, text]) => (
      <option key={key} value={key}>
        {text}
      </option>
    ));
  }, [choices, chosen]);
  return (
    <label class={!value && chosen ? "active" : ""}>
      {title}
      <select
        name={name}
        value={chosen}
        onChange={(event) =>
          go({ [name]: event.currentTarget.value, ...(name === "process" && { thread: "" }) })
        }
      >
        {options}
      </select>
    </label>
  );
}

function Bound({ name }: { name: "from" | "to" }): JSX.Element {
  const { state, go, recording } = useViewModel();
  return (
    <label class={state[name] ? "active" : ""}>
      {name === "from" ? "Seconds" : "to"}
      <input
        name={name}
        type="number"
        step="any"
        aria-label={`Seconds ${name}`}
        placeholder={instant(Math.round(recording.whole[name] / 1e6) * 1e6)}
        value={state[name]}
        onChange={(event) => go({ [name]: event.currentTarget.value })}
      />
    </label>
  );
}

export function FilterBar(): JSX.Element {
  const { recording, state, go, frames, metric, metrics } = useViewModel();
  const { process } = state;
  const all = useMemo(() => recording.threads.slice(1), [recording]);
  const processes = useMemo(() => choicesOf(all.map((each) => [each.pid, each.process])), [all]);
  const threads = useMemo(() => {
    const within = all.filter((each) => ["", String(each.pid), each.process].includes(process));
    return choicesOf(within.map(({ tid, name }) => [tid, name]));
  }, [all, process]);
  const modules = useMemo(() => modulesOf(recording), [recording]);
  const weights = useMemo(() => metrics.map(({ key, title }): Choice => [key, title]), [metrics]);
  return (
    <div class="filters" role="group" aria-label="Filters">
      <Select name="process" title="Process" choices={processes} />
      <Select name="thread" title="Thread" choices={threads} />
      <Select name="module" title="Module" choices={modules} />
      <Select name="frames" title="Functions" choices={FRAMES} value={frames} />
      <Select name="metric" title="Metric" choices={weights} value={metric.key} />
      <Bound name="from" />
      <Bound name="to" />
      <button
        disabled={!isFiltered(state)}
        onClick={() => go({ process: "", thread: "", module: "", from: "", to: "" })}
      >
        Clear
      </button>
    </div>
  );
}
