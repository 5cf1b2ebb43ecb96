// The CPU time that the system counted, beside what the samples explain of it.
import { eachSample, keepsWholeThreads, type Selection } from "./selection";

export interface CpuClock {
  /** These two are 0 unless whole threads are chosen. */
  counted: number;
  explained: number;
  unsampled: number;
}

export function cpuClockOf(selection: Selection): CpuClock {
  const { clocks, cpu, unsampled } = selection.recording;
  const clock = { counted: 0, explained: 0, unsampled: 0 };
  for (let row = 0; keepsWholeThreads(selection) && row < clocks.rows; row++) {
    if (!selection.threads[clocks.thread[row]]) continue;
    clock.counted += clocks.counted[row];
    clock.explained += clocks.explained[row];
  }
  if (unsampled.length)
    eachSample(selection, cpu, (row) => {
      if (unsampled.includes(cpu.node[row])) clock.unsampled += cpu.weight[row];
    });
  return clock;
}
