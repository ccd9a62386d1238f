// Runs Grafana's own published code for the tests: a JSON request per line in, a reply per line out.

const { createInterface } = require("node:readline");

// Standard output carries the replies. A library's complaint is a fault in a dashboard.
console.log = console.info = console.error;
console.warn = (...parts) => {
  throw new Error(parts.join(" "));
};

const MODULES = { schema: "./schema.cjs", traceql: "./traceql.cjs", open: "./scene.cjs", show: "./scene.cjs" };

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    const { call, ...request } = JSON.parse(line);
    let reply;
    try {
      reply = { value: await require(MODULES[call])[call](request) };
    } catch (error) {
      reply = { error: error?.stack ?? JSON.stringify(error) };
    }
    process.stdout.write(`${JSON.stringify(reply)}\n`);
  }
  process.exit();
})();
