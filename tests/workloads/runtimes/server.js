// handle calls parse and reply, which take 3 parts of the time to 1.
function parse(value) {
  for (let round = 0; round < 300000; round++) value = (Math.imul(value, value) + round) | 0;
  return value;
}

function reply(value) {
  for (let round = 0; round < 100000; round++) value = (Math.imul(value, value) + round) | 0;
  return value;
}

function handle(count) {
  globalThis.sink = reply(parse(count));
  if (count === 200) console.log("ready");
  setImmediate(handle, count + 1);
}

handle(0);
