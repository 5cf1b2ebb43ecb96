// What src/export/page/findings.c puts in each page. No filter of the page changes it.

/** Where `report` shows a finding. A function, a thread or an end of 0 stands for none. */
export interface Evidence {
  view: string;
  fn: number;
  thread: number;
  from: number;
  to: number;
}

/** `text` and `name` are numbers of strings. */
export interface Finding {
  kind: string;
  title: string;
  isFault: boolean;
  text: number;
  /** The culprit first, each with its name as the text has it. */
  functions: { fn: number; name: number }[];
  evidence: Evidence;
}

/** One of the user's functions, with the CPU time of the library code that it calls. */
export interface UserFunction {
  fn: number;
  weight: number;
  self: number;
  mainLeaf: number;
  /** 0 if that leaf is not worth naming. */
  inMainLeaf: number;
}
