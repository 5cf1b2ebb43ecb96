// Reads what src/export/page.c and src/export/page/table.c wrote.

export interface Unpacked {
  metadata: { kind: string };
  /** By "table.column". */
  columns: Map<string, Float64Array>;
}

export type Table<Name extends string> = Record<Name, Float64Array> & { rows: number };

function readColumns(bytes: Uint8Array): Map<string, Float64Array> {
  const columns = new Map<string, Float64Array>();
  let at = 0;

  // Shifts would cut the numbers to 32 bits.
  function next(isSigned: boolean): number {
    let value = 0;
    let scale = 1;
    let byte: number;
    do {
      byte = bytes[at++];
      value += (byte & 0x7f) * scale;
      scale *= 0x80;
    } while (byte & 0x80);
    return isSigned && byte & 0x40 ? value - scale : value;
  }

  while (at < bytes.length) {
    const end = bytes.indexOf(0, at);
    const name = new TextDecoder().decode(bytes.subarray(at, end));
    at = end + 1;
    const values = new Float64Array(next(false));
    const isDelta = name.includes("+");
    for (let row = 0, last = 0; row < values.length; row++)
      values[row] = isDelta ? (last += next(true)) : next(false);
    columns.set(name.replace("+", ""), values);
  }
  return columns;
}

export async function unpack(base64: string): Promise<Unpacked> {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const stream = new Response(packed).body!.pipeThrough(new DecompressionStream("deflate"));
  const data = await new Response(stream).arrayBuffer();
  const size = new DataView(data).getUint32(0, true);
  return {
    metadata: JSON.parse(new TextDecoder().decode(new Uint8Array(data, 4, size))) as {
      kind: string;
    },
    columns: readColumns(new Uint8Array(data, 4 + size)),
  };
}

export function tableOf<Name extends string>(
  data: Unpacked,
  table: string,
  ...names: Name[]
): Table<Name> {
  const columns = names.map((name) => [name, data.columns.get(`${table}.${name}`)!] as const);
  return { ...Object.fromEntries(columns), rows: columns[0][1].length } as Table<Name>;
}
