// Spends 50%, 30% and 20% of its time under three functions, which V8 inlines. With "workers" as
// its argument, two worker threads do that, each with its own names.
const { Worker, isMainThread } = require("worker_threads");

function spin(rounds, value) {
  for (let i = 0; i < rounds; i++) value = (Math.imul(value, 31) + (value >>> 7) + i) | 0;
  return value;
}

function fifty(value) {
  return spin(50000, value) + 1;
}

function thirty(value) {
  return spin(30000, value) + 1;
}

function twenty(value) {
  return spin(20000, value) + 1;
}

function round(value) {
  value = fifty(value & 0xffff);
  value = thirty(value & 0xffff);
  return twenty(value & 0xffff);
}

function main() {
  let value = 1;
  for (let count = 0; count < 100; count++) value = round(value);
  require("fs").writeSync(1, "ready\n");
  for (;;) value = round(value);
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
