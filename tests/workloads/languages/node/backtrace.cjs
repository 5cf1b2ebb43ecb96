// Blocks under calls of many kinds, and writes its own backtrace to the file that its first argument
// names. The second is the tier to compile those calls with, and needs --allow-natives-syntax.
const fs = require("fs");
const vm = require("vm");

const [output, tier] = process.argv.slice(2);
const cell = new Int32Array(new SharedArrayBuffer(4));
let isWarm = false;

function report() {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites;
  const frames = new Error().stack.slice(1).map((site) => ({
    name: site.getFunctionName(),
    file: site.getScriptNameOrSourceURL(),
    line: site.getLineNumber(),
  }));
  fs.writeFileSync(output, JSON.stringify(frames));
  fs.writeSync(1, "ready\n");
}

function block() {
  if (isWarm) report(), Atomics.wait(cell, 0, 0);
  return 1;
}

// Two bytes a character, Windows' line ends, and a name from a comment.
const evaluated = (0, eval)(
  "// \u2603\r\n\r\n(function gr\u00f6\u00dfe\u03a9(next) {\r\n  return next() + 1;\r\n})\n//# sourceURL=made.js",
);

const shifted = vm.runInThisContext("(function shifted(next) {\n  return next() + 1;\n})", {
  filename: "/srv/node_modules/@shop/cart/index.js",
  lineOffset: 100,
});

// Enough variables for wide operands, and for a table of the names in its scope.
const many = Array.from({ length: 300 }, (_, index) => `v${index}`);
const crowded = vm.runInThisContext(
  `(function crowded(next) {\n${many.map((name) => `let ${name} = next.length;`).join("\n")}
  next.last = () => ${many.slice(0, 100).join("+")};
  return next() + ${many.join("+")};\n})`,
  { filename: "crowded.js" },
);

function viaCrowded() {
  return crowded(block) + 1;
}

function viaShifted() {
  return shifted(viaCrowded) + 1;
}

class Order {
  constructor() {
    this.sum =
      1 +
      this.total;
  }

  get total() {
    return evaluated(viaShifted) + 1;
  }
}

function* orders() {
  yield new Order();
}

const shop = {};
shop.sell = function () {
  let sum = 0;
  for (const order of orders()) sum += order.sum;
  return sum;
};

function outer() {
  [1].forEach(function each() {
    return shop.sell() + 1;
  });
  return 1;
}

const compiled = [outer, shop.sell, Order, viaShifted, viaCrowded, shifted, crowded, evaluated];
const native = (name) => new Function("target", `%${name}(target)`);
const compilers = {
  baseline: "CompileBaseline",
  maglev: "OptimizeMaglevOnNextCall",
  turbofan: "OptimizeFunctionOnNextCall",
};
if (tier === "maglev" || tier === "turbofan") {
  const getter = Object.getOwnPropertyDescriptor(Order.prototype, "total").get;
  [...compiled, getter].forEach(native("PrepareFunctionForOptimization"));
  native("NeverOptimizeFunction")(block);
}
for (let count = 0; count < 3; count++) outer();
if (compilers[tier]) compiled.forEach(native(compilers[tier]));
outer();
isWarm = true;
// The wait is below a call from C++, and that is below more JavaScript.
setTimeout(() => vm.runInThisContext("(call) => call()")(() => JSON.stringify({ toJSON: outer })));
