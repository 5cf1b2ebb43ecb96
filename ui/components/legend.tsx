// Dots of colour, and legends of them.
import type { JSX } from "preact";

export interface Swatch {
  title: string;
  colour: string;
}

export function Dot({ title, colour }: Swatch): JSX.Element {
  return <i class="dot" title={title} style={{ background: colour }} />;
}

export function Legend({ items }: { items: Swatch[] }): JSX.Element {
  return (
    <ul class="legend">
      {items.map((item) => (
        <li key={item.title}>
          <Dot {...item} />
          {item.title}
        </li>
      ))}
    </ul>
  );
}
