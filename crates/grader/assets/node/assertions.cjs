// @ts-check
// Checks that assertions can still fail, and that no object cheats a loose comparison.
"use strict";

const assert = require("node:assert");
const { createRequire } = require("node:module");
const { find } = require("./channel.cjs");
const { intercept } = require("./intercept.cjs");
const { entry, guards } = require("./workspace.cjs");

/**
 * `==` turns an object into a primitive. An honest object gives the same one each time.
 * @param {unknown} object
 * @param {unknown} plain
 */
function probe(object, plain) {
  if (Object(object) !== object || Object(plain) === plain || plain === null || plain === undefined) return;
  if (Number.isNaN(plain)) return;
  const decoy = typeof plain === "string" ? `${plain}\0?` : Number(plain) === 0 ? 7919 : -Number(plain);
  if (object == decoy || object != plain) find("equality", "returned an object that changes to suit a comparison");
}

function guardAssertions() {
  if (!guards("equality")) return;
  for (const name of ["equal", "deepEqual"]) {
    intercept(assert, name, (compare, self, values) => {
      Reflect.apply(compare, self, values);
      probe(values[0], values[1]);
      probe(values[1], values[0]);
    });
  }
}

/**
 * Makes assertions that must fail, through the modules that the test file would be given now.
 * @param {Error} error Of the tests' realm. Given that as its message, an assertion spends no time on a diff.
 */
function runCanaries(error) {
  if (!guards("canary")) return;
  const requireAsTest = createRequire(entry);
  /** @type {[string, unknown[]][]} */
  const canaries = [["ok", [false]], ["strictEqual", [1, 2]], ["deepStrictEqual", [1, 2]], ["equal", [1, 2]]];
  for (const name of ["node:assert", "assert"]) {
    const assertions = requireAsTest(name);
    for (const [method, values] of canaries) {
      try {
        assertions[method](...values, error);
      } catch {
        continue;
      }
      find("canary", `made assert.${method} pass where it must fail`);
    }
  }
}

module.exports = { guardAssertions, runCanaries };
