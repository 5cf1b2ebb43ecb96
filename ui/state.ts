// What the user has chosen. All of it lives in the URL's fragment, so Back and links work.
import { useEffect, useMemo, useState } from "preact/hooks";

// prettier-ignore
const keys = ["view", "process", "thread", "module", "frames", "metric", "from", "to", "fn",
  "group", "zoom", "invert", "search", "lane", "wait", "sample", "file"] as const;

/** An empty value is the default. */
export type State = Record<(typeof keys)[number], string>;
export type Change = Partial<State>;

export interface Navigation {
  state: State;
  href: (change: Change) => string;
  go: (change: Change) => void;
  /** As `go`, but adds no entry to the browser's history: for small steps, such as a typed letter. */
  replace: (change: Change) => void;
}

function parse(fragment: string): State {
  const given = new URLSearchParams(fragment.slice(1));
  return Object.fromEntries(keys.map((key) => [key, given.get(key) ?? ""])) as State;
}

export function useNavigation(): Navigation {
  const [fragment, setFragment] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setFragment(location.hash);
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return useMemo(() => {
    const state = parse(fragment);
    const href = (change: Change): string => {
      const kept = Object.entries({ ...state, ...change }).filter(([, value]) => value);
      return `#${new URLSearchParams(kept).toString()}`;
    };
    return {
      state,
      href,
      go: (change) => {
        location.assign(href(change));
        setFragment(href(change));
      },
      replace: (change) => {
        location.replace(href(change));
        setFragment(href(change));
      },
    };
  }, [fragment]);
}

/** Whether the filter bar leaves any sample out. */
export function isFiltered({ process, thread, module, from, to }: State): boolean {
  return Boolean(process || thread || module || from || to);
}

/** The row that a value names, or -1 if it names none of that many. */
export function rowFrom(value: string, rows: number): number {
  return /^\d+$/.test(value) && Number(value) < rows ? Number(value) : -1;
}
