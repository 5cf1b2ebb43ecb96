// The tree of calls from the outermost frames.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { topDown, type Branch } from "../analysis/branches";
import { functionColumn, numberColumn, toCallers, weightColumns } from "../components/columns";
import { Grid } from "../components/grid";
import { Toolbar, Total } from "../components/toolbar";
import { useViewModel } from "../view-model";

/** Calls with this share of the whole start open. */
const MIN_OPEN_SHARE = 0.1;

export function TopDown(): JSX.Element {
  const model = useViewModel();
  const profile = model.profile();
  const rows = useMemo(() => topDown(profile).children?.() ?? [], [profile]);
  return (
    <>
      <Toolbar hint="→ opens a call, ← closes it, and * opens its heaviest path.">
        <Total />
      </Toolbar>
      <Grid<Branch>
        label="Calls from the top"
        rows={rows}
        columns={[
          ...weightColumns<Branch>(model, "total_", "Total", (row) => row.weight),
          numberColumn("total_samples", "Samples", (row) => row.samples),
          ...weightColumns<Branch>(model, "self_", "Self", (row) => profile.self.weight[row.call!]),
          functionColumn(model),
        ]}
        startsOpen={(row) => row.weight >= MIN_OPEN_SHARE * profile.whole.weight}
        onEnter={({ fn }) => model.go(toCallers(fn))}
      />
    </>
  );
}
