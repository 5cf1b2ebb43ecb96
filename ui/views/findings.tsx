// The findings of `report`, each as a link to its evidence.
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { linkTo } from "../analysis/evidence";
import { isFiltered } from "../state";
import { useViewModel } from "../view-model";

/** Sets the names as code. One that is also a plain word counts only where it first stands. */
function withCode(text: string, names: string[]): ComponentChildren {
  const patterns = names
    .filter(Boolean)
    .sort((one, other) => other.length - one.length)
    .map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  if (!patterns.length) return text;
  const seen = new Set<string>();
  return text.split(new RegExp(`(?<!\\w)(${patterns.join("|")})(?!\\w)`)).map((part, at) => {
    if (at % 2 === 0 || seen.has(part)) return part;
    if (/^[a-z]+$/.test(part)) seen.add(part);
    return <code key={at}>{part}</code>;
  });
}

export function Findings(): JSX.Element {
  const { recording, state, href } = useViewModel();
  const { strings } = recording;
  const { findings, noFault } = recording.metadata;
  const links = useMemo(() => findings.map((each) => linkTo(recording, each)), [recording]);
  return (
    <section>
      <h2>Findings</h2>
      {isFiltered(state) && (
        <p class="notice unfiltered">
          These describe all that the page holds. The filters above do not change them.
        </p>
      )}
      <ul class="sentences findings">
        {noFault.map(({ label, text }) => (
          <li key={label} class="clear">
            <div>
              <b>{label}</b>
              <span>{text}</span>
            </div>
          </li>
        ))}
        {findings.map(({ kind, title, isFault, text, functions }, at) => (
          <li key={at} class={isFault ? "fault" : ""} data-kind={kind}>
            <a href={href(links[at])}>
              <b>{title}</b>
              <span>
                {withCode(
                  strings[text],
                  functions.map(({ name }) => strings[name]),
                )}
              </span>
            </a>
          </li>
        ))}
      </ul>
    </section>
  );
}
