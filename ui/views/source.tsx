// The costliest lines, and beside them the text of their files.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { rankLines, sourceOf, totalsByLine, type LineCost } from "../analysis/lines";
import { numberColumn, shareColumn, weightColumns } from "../components/columns";
import { Grid, type Column } from "../components/grid";
import { Search, matcherOf } from "../components/search";
import { Toolbar, Total } from "../components/toolbar";
import { rowFrom } from "../state";
import { useViewModel, type ViewModel } from "../view-model";

interface SourceLine {
  file: number;
  line: number;
}

function Listing({ file, line, costs }: SourceLine & { costs: LineCost[] }): JSX.Element {
  const model = useViewModel();
  const { recording, profile, replace } = model;
  const source = useMemo(() => sourceOf(recording, file), [file]);
  const rows = useMemo(() => {
    const totals = totalsByLine(profile(), file);
    const own = new Map<number, number>();
    for (const cost of costs)
      if (cost.file === file) own.set(cost.line, (own.get(cost.line) ?? 0) + cost.weight);
    const numbers = source?.lines.map((_, at) => at + 1) ?? [];
    return [...new Set([...numbers, ...totals.keys()])]
      .sort((one, other) => one - other)
      .map((at) => ({ key: String(at), at, self: own.get(at), total: totals.get(at) }));
  }, [costs, file]);
  type Row = (typeof rows)[number];
  const { weight } = profile().whole;
  const text = (row: Row): string | null => source?.lines[row.at - 1] ?? null;
  const isStale = source && rows.some((row) => row.at > source.lines.length);
  return (
    <div class="stack">
      {!source && (
        <p class="notice">
          This page does not hold the file. To embed source:{" "}
          <code>stackout view FILE --source DIR</code>
        </p>
      )}
      {isStale && <p class="notice">This file is shorter than the one that was compiled.</p>}
      <Grid<Row>
        key={file}
        label="Source"
        rows={rows}
        columns={[
          ...weightColumns<Row>(model, "self_", "Self", (row) => row.self ?? null),
          shareColumn("total_percent", "Total", (row) => row.total ?? null, weight),
          numberColumn("line", "Line", (row) => row.at, String, 56),
          {
            key: "text",
            title: source?.path ?? recording.strings[file],
            value: text,
            show: (row) => <code>{text(row)}</code>,
          },
        ]}
        keepsOrder
        current={String(line)}
        onCurrent={(row) => replace({ file: `${file}:${row.at}` })}
      />
    </div>
  );
}

/** The line that the fragment names, or else the costliest of its function, or of all. */
function chosenLineOf({ recording, state }: ViewModel, costs: LineCost[]): SourceLine | undefined {
  const { places, strings, sources } = recording;
  const [file, line] = state.file.split(":");
  if (rowFrom(file, strings.length) > 0) return { file: Number(file), line: Number(line) };
  const fn = rowFrom(state.fn, recording.functions.length);
  const place = places.function.findIndex((other, at) => other === fn && places.line[at] > 0);
  const lines = costs.filter((cost) => cost.line);
  return (
    lines.find((cost) => cost.fn === fn) ??
    (place < 0 ? undefined : { file: places.file[place], line: places.line[place] }) ??
    lines.find((cost) => sources.file.includes(cost.file)) ??
    lines[0]
  );
}

export function Source(): JSX.Element {
  const model = useViewModel();
  const { recording, profile, state } = model;
  const costs = useMemo(() => rankLines(profile()), [profile]);
  const rows = useMemo(() => {
    const matches = matcherOf(state.search);
    return costs.filter(({ fn, line }) => line && matches(recording.functions[fn].name));
  }, [costs, state.search]);
  type Row = (typeof rows)[number];
  const chosen = chosenLineOf(model, costs);
  const place: Column<Row> = {
    key: "place",
    title: "Line",
    value: ({ file, line }) => `${recording.strings[file]}:${line}`,
    show: ({ fn, file, line }) => (
      <>
        {recording.strings[file].split(/[/\\]/).at(-1)}:{line}
        <span class="aside" data-key="function" data-value={recording.functions[fn].name}>
          {recording.functions[fn].name}
        </span>
      </>
    ),
  };
  const here = rows.filter((row) => row.file === chosen?.file && row.line === chosen.line);
  return (
    <>
      <Toolbar hint="Self is a line's own code, and total adds what it calls.">
        <Search {...model} />
        <Total />
      </Toolbar>
      <div class="split narrow">
        <Grid
          label="Lines"
          rows={rows}
          columns={[...weightColumns<Row>(model, "self_", "Self", (row) => row.weight), place]}
          current={(here.find((row) => row.key === state.file) ?? here.at(0))?.key ?? ""}
          onCurrent={(row) => model.replace({ file: row.key })}
        />
        {chosen && <Listing file={chosen.file} line={chosen.line} costs={costs} />}
      </div>
    </>
  );
}
