// Calls a library that NativeAOT compiled, with an argument that makes it throw and catch.
const host = require(process.argv[2]);
Error.stackTraceLimit = 0;
for (let round = 0; ; round++) {
  try {
    host.initialize({});
  } catch {
    if (round === 0) console.log("ready");
  }
}
