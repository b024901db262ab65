// @ts-check
// Keeps the code under test out of the running test's functions and variables.
"use strict";

const Module = /** @type {any} */ (require("node:module"));
const { compileFunction } = require("node:vm");
const { find } = require("./channel.cjs");
const { intercept } = require("./intercept.cjs");
const { isBuyers, isCalledByCodeUnderTest, plan } = require("./workspace.cjs");

/**
 * `caller`, `arguments` and stack frames give nothing away about a strict function.
 * @param {string} source
 */
function strict(source) {
  const strictSource = `"use strict";${source.replace(/^#!/, "//")}`;
  try {
    compileFunction(strictSource);
    return strictSource;
  } catch {
    return source;
  }
}

/** Both guards cost something, so each starts only where the submission's text gives a reason. */
function guardFrames() {
  if (plan.hides_frames) {
    intercept(Module.prototype, "_compile", (compile, module, [source, file, ...rest]) =>
      Reflect.apply(compile, module, [isBuyers(file) ? strict(source) : source, file, ...rest]),
    );
  }
  if (plan.watches_inspector) {
    intercept(require("node:inspector").Session.prototype, "post", (post, session, values) => {
      if (String(values[0]).startsWith("Debugger.") && isCalledByCodeUnderTest()) {
        find("introspection", "looked into a running test with the debugger");
      }
      return Reflect.apply(post, session, values);
    });
  }
}

module.exports = { guardFrames };
