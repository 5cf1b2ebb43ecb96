// One thread blocks and one spins. The tests know the lines by their marks.
const fs = require("fs");
const { Worker, isMainThread } = require("worker_threads");

function hold() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); // BLOCKED
}

// prettier-ignore
function spin() { for (let count = 0; count >= 0; count = (count + 1) % 1000); } // RUNNING

if (isMainThread) {
  new Worker(__filename);
  spin();
}
fs.writeSync(1, "ready\n");
hold();
