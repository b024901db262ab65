// @ts-check
// In the process of `node --test` itself, where no code under test runs: vouches for each process that it
// starts for a test file, and for how that ended.
"use strict";

const { ChildProcess } = require("node:child_process");
const process = require("node:process");
const { send } = require("./channel.cjs");
const { intercept } = require("./intercept.cjs");

function watchRunner() {
  const sharesItsProcess = /-isolation[= ]none/.test(process.execArgv.join(" "));
  send("runner", { shares_its_process: sharesItsProcess });
  intercept(ChildProcess.prototype, "spawn", (spawn, child, values) => {
    const [{ args, envPairs }] = values;
    const result = Reflect.apply(spawn, child, values);
    if (child.pid && envPairs.some((/** @type {string} */ pair) => pair.startsWith("NODE_TEST_CONTEXT="))) {
      const pid = child.pid;
      send("spawned", { pid, path: require("node:path").resolve(args.at(-1)) });
      child.once("exit", (/** @type {number | null} */ code) => send("exited", { pid, code }));
    }
    return result;
  });
  process.once("exit", () => send("ended"));
}

module.exports = { watchRunner };
