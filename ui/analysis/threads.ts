// Each thread's time by state: the scheduler's totals where they apply, else the samples' sums.
import { keepsWholeThreads, weightsOf, type Selection } from "./selection";
import { kindOf, type Waits } from "./waits";

export interface ThreadStates {
  task: number;
  running: number;
  ready: number;
  /** Includes the idle time. */
  blocked: number;
  idle: number;
}

/** The scheduler's sums have no stack and no time, so they hold only for whole threads. */
function takeExactTimes(selection: Selection, rows: ThreadStates[]): void {
  const { exact, threads } = selection.recording;
  if (!keepsWholeThreads(selection)) return;
  const sums = rows.map(() => ({ running: 0, ready: 0, blocked: 0 }));
  exact.thread.forEach((thread, row) => {
    for (const state of ["running", "ready", "blocked"] as const)
      sums[threads[thread].task][state] += selection.threads[thread] * exact[state][row];
  });
  sums.forEach(({ running, ready, blocked }, task) => {
    const row = rows[task];
    row.running = running || row.running;
    if (ready || blocked)
      Object.assign(row, { ready, blocked, idle: (row.idle * blocked) / Math.max(row.blocked, 1) });
  });
}

/** Those with the most time that is not idle come first. */
export function threadStatesOf(selection: Selection, { waits }: Waits): ThreadStates[] {
  const { recording } = selection;
  const { cpu, causes, threads } = recording;
  const rows = threads.map((_, task) => ({ task, running: 0, ready: 0, blocked: 0, idle: 0 }));
  const weights = weightsOf(selection, cpu);
  const running = new Float64Array(threads.length);
  for (let row = 0; row < weights.length; row++)
    if (weights[row] > 0) running[cpu.thread[row] | 0] += weights[row];
  threads.forEach(({ task }, thread) => (rows[task].running += running[thread]));
  for (const { cause, weight } of waits) {
    const row = rows[threads[causes.thread[cause]].task];
    row[kindOf(recording, cause).state === "ready" ? "ready" : "blocked"] += weight;
    row.idle += causes.idle[cause] * weight;
  }
  takeExactTimes(selection, rows);
  const busy = (row: ThreadStates): number => row.running + row.ready + row.blocked - row.idle;
  return rows
    .filter((row) => row.running || row.ready || row.blocked)
    .sort((one, other) => busy(other) - busy(one));
}
