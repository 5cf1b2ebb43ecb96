// Spends 50%, 30% and 20% of its time under three functions, which V8 inlines. With "workers" as
// its argument, two worker threads do that, each with its own names.
const { Worker, isMainThread } = require("worker_threads");

function spin(rounds, value) {
  for (let i = 0; i < rounds; i++) value = (Math.imul(value, 31) + (value >>> 7) + i) | 0;
  return value;
}

function fifty(unit, value) {
  return spin(5 * unit, value) + 1;
}

function thirty(unit, value) {
  return spin(3 * unit, value) + 1;
}

function twenty(unit, value) {
  return spin(2 * unit, value) + 1;
}

// The lengths vary, so that no sampling rate keeps in step with them.
function round(scale, value) {
  const unit = (scale * (5000 + (value & 8191))) >> 12;
  value = fifty(unit, value & 0xffff);
  value = thirty(unit, value & 0xffff);
  return twenty(unit, value & 0xffff);
}

// V8 optimises by the number of calls and loops, so many short rounds come first. They take every
// branch, so that the code which is there at "ready" stays.
function main() {
  const { writeSync } = require("fs");
  const shortRounds = 1 << 19;
  for (let count = 0, value = 1; ; count++) {
    const isShort = count < shortRounds;
    value = round(isShort ? 1 : 4096, value);
    if (count <= shortRounds && count % 4096 < 1) writeSync(1, isShort ? "" : "ready\n");
  }
}

if (isMainThread && process.argv[2] === "workers") {
  const source = require("fs").readFileSync(__filename, "utf8");
  for (const name of ["left", "right"]) {
    const own = source.replace(/\b(fifty|thirty|twenty|main)\(/g, `${name}_$1(`);
    new Worker(name === "left" ? own : own.replace('"ready\\n"', '""'), { eval: true });
  }
} else {
  main();
}
