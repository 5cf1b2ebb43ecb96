// The summary's table of the user's functions, each with the library code that it calls.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { FunctionName, shareColumn, timeColumn, toCallers } from "../components/columns";
import { share } from "../components/format";
import { Grid } from "../components/grid";
import type { UserFunction } from "../data/findings";
import { useViewModel } from "../view-model";

type Row = UserFunction & { key: string };

export function UserCode(): JSX.Element {
  const { recording, profile, go } = useViewModel();
  const { functions, metadata } = recording;
  const rows = useMemo(
    () => metadata.userCode.map((row) => ({ ...row, key: String(row.fn) })),
    [recording],
  );
  const whole = profile().whole.weight;
  const show = ({ fn, mainLeaf, inMainLeaf }: Row): JSX.Element => (
    <>
      <FunctionName fn={fn} />
      {inMainLeaf > 0 && (
        <span class="target">
          {share(inMainLeaf, whole)} in {functions[mainLeaf].name}
        </span>
      )}
    </>
  );
  return (
    <Grid<Row>
      label="Your code"
      rows={rows}
      columns={[
        shareColumn("percent", "Share", (row) => row.weight, whole),
        timeColumn("seconds", "CPU time", (row) => row.weight),
        shareColumn("self_percent", "Self", (row) => row.self, whole),
        { key: "function", title: "Function", value: ({ fn }) => functions[fn].name, show },
      ]}
      onEnter={({ fn }) => go(toCallers(fn))}
    />
  );
}
