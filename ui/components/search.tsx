// The box that finds functions by name.
import type { JSX } from "preact";
import type { Navigation } from "../state";
import { useShortcuts } from "./shortcuts";

export function Search({ state, replace }: Navigation): JSX.Element {
  useShortcuts((key) => {
    if (key === "/") document.getElementById("search")?.focus();
    return key === "/";
  });
  return (
    <input
      id="search"
      type="search"
      aria-label="Find a function"
      placeholder="Find a function   /"
      value={state.search}
      onInput={(event) => replace({ search: event.currentTarget.value })}
    />
  );
}

/** An empty search matches every name. */
export function matcherOf(search: string): (name: string) => boolean {
  const wanted = search.trim().toLowerCase();
  return (name) => !wanted || name.toLowerCase().includes(wanted);
}
