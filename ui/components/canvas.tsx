// A canvas that fills its element, and is sharp on any screen.
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** Sizes are in CSS pixels. */
export type Paint = (context: CanvasRenderingContext2D, width: number, height: number) => void;

/** It paints again when its size or `paint` changes. */
export function Canvas({ paint }: { paint: Paint }): JSX.Element {
  const element = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const canvas = element.current!;
    // An observer reports once at the start too, and before the screen is drawn.
    const observer = new ResizeObserver(([{ contentRect }]) => {
      canvas.width = Math.round(contentRect.width * devicePixelRatio);
      canvas.height = Math.round(contentRect.height * devicePixelRatio);
      const context = canvas.getContext("2d")!;
      context.scale(devicePixelRatio, devicePixelRatio);
      if (canvas.width) paint(context, contentRect.width, contentRect.height);
    });
    observer.observe(canvas);
    return () => observer.disconnect();
  }, [paint]);
  return <canvas ref={element} aria-hidden="true" />;
}
