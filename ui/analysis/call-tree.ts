// All stacks merged into one tree of calls. It has no weights, so a filter does not rebuild it.
// The calls lie in depth-first order: a subtree is a run of them, and call 0 is the root.
import { moduleOf, type Recording } from "../data/recording";

export interface CallTree {
  recording: Recording;
  /** By call: */
  fn: Uint32Array;
  inlined: Uint8Array;
  parent: Uint32Array;
  size: Uint32Array;
  /** By node: the call that its samples end in, and the place of the last frame that is shown. */
  leaf: Uint32Array;
  place: Uint32Array;
}

class Calls {
  readonly parent: Uint32Array;
  /** Twice the function, and one more if it is inlined. */
  readonly key: Uint32Array;
  count = 1;
  // A Map takes several times as long for a million calls. Most calls directly follow their caller,
  // and only the others are in here.
  private slots = new Uint32Array(1024);
  private branchCount = 0;

  constructor(capacity: number) {
    this.parent = new Uint32Array(capacity + 1);
    this.key = new Uint32Array(capacity + 1);
  }

  below(parent: number, key: number): number {
    const next = parent + 1;
    if (next < this.count) {
      if (this.parent[next] === parent && this.key[next] === key) return next;
      if (2 * this.branchCount > this.slots.length) this.grow();
      const slot = this.slotOf(parent, key);
      if (this.slots[slot]) return this.slots[slot];
      this.slots[slot] = this.count;
      this.branchCount++;
    }
    this.parent[this.count] = parent;
    this.key[this.count] = key;
    return this.count++;
  }

  private slotOf(parent: number, key: number): number {
    const hash = Math.imul(Math.imul(parent, 0x9e3779b1) ^ key, 0x85ebca6b);
    for (let slot = hash ^ (hash >>> 15); ; slot++) {
      slot &= this.slots.length - 1;
      const call = this.slots[slot];
      if (!call || (this.parent[call] === parent && this.key[call] === key)) return slot;
    }
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Uint32Array(2 * old.length);
    for (const call of old)
      if (call) this.slots[this.slotOf(this.parent[call], this.key[call])] = call;
  }
}

function putInOrder(calls: Calls, leaf: Uint32Array): Omit<CallTree, "recording" | "place"> {
  const { count } = calls;
  const sizes = new Uint32Array(count).fill(1);
  for (let call = count - 1; call > 0; call--) sizes[calls.parent[call]] += sizes[call];
  const [position, taken, fn, parent, size] = [0, 0, 0, 0, 0].map(() => new Uint32Array(count));
  const inlined = new Uint8Array(count);
  size[0] = count;
  for (let call = 1; call < count; call++) {
    const above = calls.parent[call];
    const at = (position[call] = position[above] + 1 + taken[above]);
    taken[above] += sizes[call];
    fn[at] = calls.key[call] >> 1;
    inlined[at] = calls.key[call] & 1;
    parent[at] = position[above];
    size[at] = sizes[call];
  }
  for (let node = 0; node < leaf.length; node++) leaf[node] = position[leaf[node]];
  return { fn, inlined, parent, size, leaf };
}

/** `frames` is a value of `--frames`. */
export function callTreeOf(recording: Recording, frames: string): CallTree {
  const { nodes, places, parents } = recording;
  const { labels } = recording.judgements;
  const isSystem = recording.functions.map((_, fn) => moduleOf(recording, fn).isSystem);
  const calls = new Calls(nodes.rows + labels.count);
  const [callAt, leaf, place] = [0, 0, 0].map(() => new Uint32Array(nodes.rows));
  const isInUserCode = new Uint8Array(nodes.rows);
  leaf[0] = calls.below(0, 2 * labels.noFrames);
  for (let node = 1; node < nodes.rows; node++) {
    const above = parents[node];
    const own = nodes.place[node];
    const fn = places.function[own];
    isInUserCode[node] = Number(fn >= labels.count && !isSystem[fn]);
    if (!isSystem[fn] || frames === "all" || (frames === "user-plus-one" && isInUserCode[above])) {
      leaf[node] = callAt[node] = calls.below(callAt[above], 2 * fn + places.inlined[own]);
      place[node] = own;
    } else {
      const call = (callAt[node] = callAt[above]);
      const hasShownFrame = call && calls.key[call] !== 2 * labels.truncated;
      leaf[node] = hasShownFrame ? call : calls.below(call, 2 * labels.system);
      place[node] = place[above];
    }
  }
  return { recording, place, ...putInOrder(calls, leaf) };
}

const MAX_SEARCH_DEPTH = 256;

/** The innermost call of a function in a stack, or the stack's last call if that one is hidden. */
export function callOf(tree: CallTree, node: number, fn: number): number {
  const leaf = tree.leaf[node];
  for (
    let call = leaf, steps = 0;
    call && steps < MAX_SEARCH_DEPTH;
    call = tree.parent[call], steps++
  )
    if (tree.fn[call] === fn) return call;
  return leaf;
}

/** From the call outward. */
export function pathOf(tree: CallTree, call: number): number[] {
  const path = [];
  for (; call; call = tree.parent[call]) path.push(call);
  return path;
}
