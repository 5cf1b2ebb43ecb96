// Keeps making functions, running them and having them collected, so that the same addresses are
// used again in the same pattern. The number in a function's name gives its caller, its file
// and its line. Its arguments are the tier and the milliseconds for which each job runs. It needs
// --expose-gc and --allow-natives-syntax.
const vm = require("vm");

const [tier, duration] = process.argv.slice(2);
const native = (name) => new Function("target", `%${name}(target)`);
const prepare = native("PrepareFunctionForOptimization");
const optimize = native("OptimizeFunctionOnNextCall");

// Optimised anew for each job, to code of the same shape with another function inlined.
function share(leaf) {
  return function shared(value) {
    return leaf(value) + 1;
  };
}

function makeJob(number) {
  const blank = "\n".repeat(number % 7);
  return vm.runInThisContext(
    `${blank}[function leaf${number}(v) { for (let i = 0; i < 3000; i++) v = (v * 31 + i) & 0xffff; return v; },
    function job${number}(call, end) { let v = 0; while (performance.now() < end) v = call(v); return v; }]`,
    { filename: `job${number}.js` },
  );
}

function run(number) {
  const [leaf, job] = makeJob(number);
  const shared = share(leaf);
  if (tier === "optimized") {
    [leaf, shared].forEach(prepare);
    shared(shared(1));
    optimize(shared);
  }
  job(shared, performance.now() + Number(duration));
}

const callers = [
  function via0(number) {
    run(number);
  },
  function via1(number) {
    run(number);
  },
  function via2(number) {
    run(number);
  },
];

console.log("ready");
for (let number = 100000; ; number++) {
  callers[number % 3](number);
  gc();
}
