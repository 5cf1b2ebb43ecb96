// Spends its time in V8's builtins, which have no unwind table and drop their caller's arguments.
function* numbers(count) {
  for (let number = 0; number < count; number++) yield number;
}

function work() {
  const values = Array.from(numbers(5000), (number) => (number * 7919) % 1000);
  values.sort((left, right) => left - right);
  return [...new Set(values).keys()].map(String).filter((text) => text.includes("1")).length;
}

for (let round = 0; round < 50; round++) work();
console.log("ready");
for (const end = Date.now() + 600000; Date.now() < end;) globalThis.sink = work();
