// node perfetto_engine.js FOLDER < REQUESTS > REPLIES
// Runs the web worker in which Perfetto's UI keeps its trace processor, as a filter of RPC bytes.
const { readFileSync } = require("node:fs");
const { basename, join } = require("node:path");
const { runInThisContext } = require("node:vm");

const { argv, stdin, stdout } = process;
const folder = argv[2];
const file = (url) => readFileSync(join(folder, basename(url)));

// What the worker expects of a browser. It must not see that it runs in Node.
Object.assign(globalThis, {
  self: globalThis,
  location: { href: `file://${folder}/` },
  WorkerGlobalScope: Object,
  XMLHttpRequest: class {
    send() {}
    open(_method, url) {
      this.response = Uint8Array.from(file(url)).buffer;
    }
  },
});
console.log = console.error;
runInThisContext(`(process) => { ${file("engine_bundle.js")} \n}`)(undefined);

// The worker is ready once the promises of its start have settled.
setImmediate(() => {
  const channel = { postMessage: (reply) => stdout.write(Buffer.from(reply)) };
  globalThis.onmessage({ data: channel });
  stdin.on("data", (request) => channel.onmessage({ data: request }));
});
