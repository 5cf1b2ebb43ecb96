// An HTTP server, whose requests spend most of their time in one function under many others.
// Its arguments are the port and the depth.
const http = require("http");

const [port, depth] = process.argv.slice(2).map(Number);
const FRAMES_OF_NODE = 7;

function planted(seed) {
  let hash = seed;
  for (let i = 0; i < 150000; i++) hash = (Math.imul(hash, 31) + (hash >>> 7) + i) | 0;
  return hash;
}

function render(request) {
  const words = request.url.split(/[/?&=]+/).map((word) => word.toUpperCase());
  return JSON.stringify({ words, hash: planted(request.url.length), time: new Date() });
}

// Each layer is a new closure, as in the middleware of a framework.
function layer(request, remaining) {
  if (remaining <= 0) return render(request);
  const next = () => layer(request, remaining - 2);
  return next() + " ";
}

function handle(request, response) {
  response.setHeader("Content-Type", "application/json");
  response.end(layer(request, depth - FRAMES_OF_NODE));
}

http.createServer(handle).listen(port, "127.0.0.1", () => console.log("ready"));
