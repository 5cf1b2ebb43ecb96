// Formats numbers, times and thread names for display.
import type { Thread } from "../data/recording";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const count = (value: number): string => whole.format(value);

export function plural(value: number, thing: string): string {
  return `${count(value)} ${thing}${Math.round(value) === 1 ? "" : "s"}`;
}

/** One unit for a whole column, so that its figures compare at a glance. */
export function seconds(nanoseconds: number): string {
  return nanoseconds && nanoseconds < 5e5 ? "<0.001 s" : `${(nanoseconds / 1e9).toFixed(3)} s`;
}

export function duration(nanoseconds: number): string {
  if (nanoseconds >= 1e9) return `${(nanoseconds / 1e9).toFixed(2)} s`;
  if (nanoseconds >= 1e6) return `${(nanoseconds / 1e6).toFixed(1)} ms`;
  return nanoseconds >= 1e3 ? `${(nanoseconds / 1e3).toFixed(1)} µs` : `${count(nanoseconds)} ns`;
}

/** A part that is not zero never rounds to 0%, and one below the whole never to 100%. */
export function share(part: number, all: number): string {
  const percent = all ? (100 * part) / all : 0;
  if (percent > 0 && percent < 0.05) return "<0.1%";
  const rounded = all ? Math.round((part / all) * 1000) / 10 : 0;
  return `${(percent < 100 - 1e-9 ? Math.min(rounded, 99.9) : 100).toFixed(1)}%`;
}

/** A time as the fragment and the filter bar have it. */
export const instant = (nanoseconds: number): string => String(Math.round(nanoseconds / 1e3) / 1e6);

export function threadName({ name, process, tid }: Thread): string {
  return `${name || process || "thread"} (${tid})`;
}
