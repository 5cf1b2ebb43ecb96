// Keyboard shortcuts that work anywhere in the page.
import { useEffect } from "preact/hooks";

/** Calls `take` for the keys that are not typed into a field. It returns whether it used one. */
export function useShortcuts(take: (key: string) => boolean): void {
  useEffect(() => {
    const listen = (event: KeyboardEvent): void => {
      const isTyped = (event.target as Element).matches("input, select");
      if (!isTyped && !event.ctrlKey && !event.metaKey && !event.altKey && take(event.key))
        event.preventDefault();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  }, [take]);
}
