// The header of every page, with the switch of its theme.
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

function ThemeButton(): JSX.Element {
  const [isDark, setDark] = useState(matchMedia("(prefers-color-scheme: dark)").matches);
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
    document.documentElement.classList.toggle("dark", isDark);
  }, [isDark]);
  return (
    <button class="theme" onClick={() => setDark(!isDark)}>
      {isDark ? "Light" : "Dark"}
    </button>
  );
}

export function Header(props: { title: string; children?: ComponentChildren }): JSX.Element {
  useLayoutEffect(() => {
    document.title = `${props.title} · stackout`;
  }, [props.title]);
  return (
    <header>
      <span class="brand">stackout</span>
      <h1 title={props.title}>{props.title}</h1>
      {props.children}
      <ThemeButton />
    </header>
  );
}
