// Runs a native add-on that calls back, a regular expression, a builtin with a callback, and
// WebAssembly. Its argument is the add-on's path.
const addon = { exports: {} };
process.dlopen(addon, process.argv[2]);
const text = "ab".repeat(300);
const numbers = Array.from({ length: 2000 }, (_, index) => (index * 7919) % 2003);
// (func (export "count") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))))
const bytes = "0061736d0100000001050160017f000302010007090105636f756e7400000a10010e000340200041016b22000d000b0b";
const { count } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(bytes, "hex"))).exports;

function callback() {
  let value = 0;
  for (let i = 0; i < 200000; i++) value = (Math.imul(value, 31) + i) | 0;
  return value;
}

function viaAddon() {
  return addon.exports(callback);
}

function viaPattern() {
  return /(?:a|b)*c/.test(text);
}

function compare(one, other) {
  return one - other;
}

function viaSort() {
  return numbers.slice().sort(compare);
}

function viaAssembly() {
  return count(500000);
}

for (let round = 0; ; round++) {
  for (const call of [viaAddon, viaPattern, viaSort, viaAssembly]) call();
  if (round === 50) require("fs").writeSync(1, "ready\n");
}
