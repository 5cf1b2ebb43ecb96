// Memoizing, sorting and grouping, for any kind of item.

export function once<Result>(make: () => Result): () => Result {
  let made: [Result] | undefined;
  return () => (made ??= [make()])[0];
}

export const byWeight = (one: { weight: number }, other: { weight: number }): number =>
  other.weight - one.weight;

/** Keeps the order of the items, and of the keys' first appearance. */
export function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
