// @ts-check
// In the process of `node --test` itself, or of a script that calls its `run`: vouches for each process that
// it starts for a test file, and for how that ended.
"use strict";

const { ChildProcess } = require("node:child_process");
const { resolve } = require("node:path");
const process = require("node:process");
const { send } = require("./channel.cjs");
const { intercept } = require("./intercept.cjs");

let isRunner = false;

/** npm and its like come through here too, so a process is a runner only once it starts a test file. */
function announce() {
  if (isRunner) return;
  isRunner = true;
  send("runner");
  process.once("exit", () => send("ended"));
}

function watchRunner() {
  if (/-isolation[= ]none/.test(process.execArgv.join(" "))) send("unisolated");
  intercept(ChildProcess.prototype, "spawn", (spawn, child, values) => {
    const [{ args, envPairs }] = values;
    const runsTests = envPairs?.some((/** @type {string} */ pair) => pair.startsWith("NODE_TEST_CONTEXT="));
    if (runsTests) announce();
    const result = Reflect.apply(spawn, child, values);
    const { pid } = child;
    if (runsTests && pid) {
      send("spawned", { pid, path: resolve(args.at(-1)) });
      child.once("exit", (/** @type {number | null} */ code) => send("exited", { pid, code }));
    }
    return result;
  });
}

module.exports = { watchRunner };
