// @ts-check
// Loaded first by every Node process of a run. It starts the guards in a realm of their own, where the
// code under test can neither find them nor change the built-ins that they use.
"use strict";

const { readFileSync } = require("node:fs");
const { compileFunction, createContext } = require("node:vm");

const parsingContext = createContext(Object.create(null));
/** @type {Map<string, unknown>} */
const loaded = new Map();

/**
 * `require`, for the guards.
 * @param {string} name
 * @returns {any}
 */
function load(name) {
  if (loaded.has(name)) return loaded.get(name);
  if (name.startsWith("node:")) {
    loaded.set(name, require(name));
  } else {
    const filename = __dirname + name.slice(1);
    const module = { exports: {} };
    const options = { filename, parsingContext };
    compileFunction(readFileSync(filename, "utf8"), ["require", "module"], options)(load, module);
    loaded.set(name, module.exports);
  }
  return loaded.get(name);
}

if (process.env.HOLDBACK_TEST_FILE) load("./privacy.cjs").guardTestSource();
else if (process.env.NODE_TEST_CONTEXT) load("./child.cjs").watchTestFile(globalThis);
else load("./runner.cjs").watchRunner();
