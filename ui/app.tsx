// The page of one recording: its tabs, its filters and the chosen view.
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { hasIo, hasLocks, hasWaits } from "./analysis/metrics";
import { FilterBar } from "./components/filter-bar";
import { Header } from "./components/header";
import { Overview } from "./components/overview";
import { useShortcuts } from "./components/shortcuts";
import type { Recording } from "./data/recording";
import { useNavigation } from "./state";
import { ViewModelContext, useNewViewModel } from "./view-model";
import { BottomUp } from "./views/bottom-up";
import { Callers } from "./views/callers";
import { Calls } from "./views/calls";
import { Events } from "./views/events";
import { FlameView } from "./views/flame";
import { Io } from "./views/io";
import { Locks } from "./views/locks";
import { Source } from "./views/source";
import { States } from "./views/states";
import { Summary } from "./views/summary";
import { Timeline } from "./views/timeline";
import { TopDown } from "./views/top-down";
import { Waits } from "./views/waits";

interface View {
  key: string;
  title: string;
  Content: () => JSX.Element;
  has?: (recording: Recording) => boolean;
}

// prettier-ignore
const VIEWS: View[] = [
  { key: "summary", title: "Summary", Content: Summary },
  { key: "bottom-up", title: "Bottom-up", Content: BottomUp },
  { key: "top-down", title: "Top-down", Content: TopDown },
  { key: "callers", title: "Caller/callee", Content: Callers },
  { key: "flame", title: "Flame graph", Content: FlameView },
  { key: "timeline", title: "Timeline", Content: Timeline },
  { key: "waits", title: "Waits", Content: Waits, has: hasWaits },
  { key: "locks", title: "Locks", Content: Locks, has: hasLocks },
  { key: "io", title: "I/O", Content: Io, has: hasIo },
  { key: "states", title: "States", Content: States, has: ({ states }) => states.rows > 0 },
  { key: "calls", title: "Calls", Content: Calls, has: (it) => it.calls.rows + it.counted.rows > 0 },
  { key: "events", title: "Events", Content: Events, has: ({ events }) => events.rows > 0 },
  { key: "source", title: "Source", Content: Source, has: ({ places }) => places.line.some(Boolean) },
];

export function App({ recording }: { recording: Recording }): JSX.Element {
  const model = useNewViewModel(recording, useNavigation());
  const { metadata, strings } = recording;
  const views = useMemo(() => VIEWS.filter(({ has }) => has?.(recording) ?? true), [recording]);
  const view = views.find(({ key }) => key === model.state.view) ?? views[0];
  useShortcuts((key) => {
    const step = key === "]" ? 1 : key === "[" ? -1 : 0;
    const next = step ? views.at((views.indexOf(view) + step) % views.length) : views[+key - 1];
    if (next) model.go({ view: next.key });
    return next !== undefined;
  });
  return (
    <ViewModelContext.Provider value={model}>
      <Header title={`${strings[metadata.target]} on ${strings[metadata.host]}`}>
        <nav aria-label="Views">
          {views.map(({ key, title }, index) => (
            <a
              key={key}
              href={model.href({ view: key })}
              title={index < 9 ? `Key: ${index + 1}` : undefined}
              aria-current={key === view.key ? "page" : undefined}
            >
              {title}
            </a>
          ))}
        </nav>
      </Header>
      <FilterBar />
      <Overview />
      <main aria-label={view.title} data-state={model.href({})}>
        <view.Content />
      </main>
    </ViewModelContext.Provider>
  );
}
