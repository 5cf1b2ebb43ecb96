// The line above a view.
import type { ComponentChildren, JSX } from "preact";
import type { Navigation, State } from "../state";
import { useViewModel } from "../view-model";
import { amountOf } from "./columns";
import { plural } from "./format";

export function Toolbar(props: { hint: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="toolbar">
      {props.children}
      <span class="hint" title={props.hint}>
        {props.hint}
      </span>
    </div>
  );
}

/** What the shares in a view are shares of. */
export function Total(): JSX.Element {
  const { metric, profile } = useViewModel();
  const { weight, samples } = profile().whole;
  return (
    <span class="whole" data-weight={weight} data-samples={samples}>
      <b>{amountOf(metric, weight)}</b> {metric.unit !== "count" && "of "}
      {metric.noun} in {plural(samples, "sample")}
    </span>
  );
}

interface SwitchProps {
  navigation: Navigation;
  name: keyof State;
  /** Titles by value. */
  choices: Record<string, string>;
  value?: string;
}

export function Switch(props: SwitchProps): JSX.Element {
  const { state, go } = props.navigation;
  const chosen = props.value ?? (state[props.name] in props.choices ? state[props.name] : "");
  return (
    <span class="switch">
      {Object.entries(props.choices).map(([value, title]) => (
        <button
          key={value}
          aria-pressed={chosen === value}
          onClick={() => go({ [props.name]: value, zoom: "" })}
        >
          {title}
        </button>
      ))}
    </span>
  );
}
