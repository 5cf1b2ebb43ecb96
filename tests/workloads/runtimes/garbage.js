// Compiles new functions without end, and keeps none of them. Between them it runs one that lasts.
function lasting(value) {
  for (let round = 0; round < 2000; round++) value = (value * 31 + round) | 0;
  return value;
}

console.log("ready");
let sink = 0;
for (let count = 0; ; count++) {
  const make = new Function("value", `return function job${count}() { return value + ${count}; }`);
  sink = lasting(sink + make(count)());
}
