// @ts-check
// In the process of one test file: reports each test straight to the grader. Node's own reports travel over
// standard output, where the code under test can write too, so they are not used.
"use strict";

const { createHook } = require("node:async_hooks");
const process = require("node:process");
const { find, send } = require("./channel.cjs");
const { intercept } = require("./intercept.cjs");
const { guardTestSource } = require("./privacy.cjs");
const { guardAssertions, runCanaries } = require("./assertions.cjs");
const { guardFrames } = require("./frames.cjs");
const tamper = require("./tamper.cjs");
const { entry, isCalledByCodeUnderTest } = require("./workspace.cjs");

const MESSAGE_CHARACTERS_MAX = 600;

/**
 * What a test was when it was declared.
 * @typedef {{index: number, name: string, isSuite: boolean, isWaived: boolean, body: unknown}} Declared
 */

/** @type {WeakMap<object, Declared>} */
const declared = new WeakMap();
let declarations = 0;

/** @param {any} test One of Node's own `Test` objects. */
function declare(test) {
  const parent = declared.get(test.parent);
  const isSuite = test.reportedType === "suite";
  const name = parent ? `${parent.name} > ${test.name}` : String(test.name);
  const isWaived = Boolean(test.skipped || test.isTodo || parent?.isWaived);
  const index = declarations++;
  declared.set(test, { index, name, isSuite, isWaived, body: test.fn });
  if (!isSuite && !test.filtered) send("declared", { index, name, is_waived: isWaived });
}

/** @param {any} test */
function conclude(test) {
  const known = declared.get(test);
  if (!known || test.filtered) return;
  const isShadowed = ["fail", "pass", "run", "postRun"].some((method) => Object.hasOwn(test, method));
  if (isShadowed || (!known.isSuite && !known.isWaived && test.fn !== known.body)) {
    find("runner", "changed a test inside the runner");
  }
  const hasFailed = !test.passed || Boolean(test.error);
  const message = hasFailed ? describe(test.error) : undefined;
  if (known.isSuite) {
    const failedItself = hasFailed && !known.isWaived && test.error?.failureType !== "subtestsFailed";
    if (failedItself) send("broken", { message: `${known.name}: ${message}` });
    return;
  }
  const isSkipped = test.skipped || test.isTodo;
  const outcome = known.isWaived ? "waived" : isSkipped ? "skipped" : hasFailed ? "failed" : "passed";
  send("concluded", { index: known.index, outcome, message });
}

/** @param {any} error */
function describe(error) {
  try {
    return String(error?.cause?.message ?? error?.message ?? error).slice(0, MESSAGE_CHARACTERS_MAX);
  } catch {
    return "It threw a value that cannot be shown";
  }
}

/** @param {any} prototype Of Node's `Test` class, which its suites and hooks extend. */
function watchTests(prototype) {
  intercept(prototype, "createSubtest", (create, parent, values) => {
    tamper.check("between tests");
    // A suite declares its tests while it is being made, so it must be known before it is returned.
    if (parent.parent && !declared.has(parent)) declare(parent);
    const test = Reflect.apply(create, parent, values);
    if (!declared.has(test)) declare(test);
    return test;
  });
  intercept(prototype, "run", (run, test, values) => {
    tamper.check("between tests");
    return Reflect.apply(run, test, values);
  });
  intercept(prototype, "postRun", (postRun, test, values) => {
    tamper.check("after a test");
    return Reflect.apply(postRun, test, values);
  });
  intercept(prototype, "report", (report, test, values) => {
    conclude(test);
    return Reflect.apply(report, test, values);
  });
  tamper.watch("the runner's Test", prototype);
}

/** @param {typeof globalThis} main The realm of the tests and the code under test. */
function watchTestFile(main) {
  send("child", { pid: process.pid, path: entry });
  process.env.HOLDBACK_TEST_FILE = entry;

  // Node exports no way to its Test class, but each test is an asynchronous resource.
  const hook = createHook({
    init(_id, type, _trigger, resource) {
      if (type !== "Test" || !("createSubtest" in resource)) return;
      hook.disable();
      watchTests(Object.getPrototypeOf(resource));
    },
  }).enable();

  guardTestSource();
  guardFrames();
  guardAssertions();
  tamper.start(main);

  process.on("uncaughtExceptionMonitor", (error) => send("threw", { message: describe(error) }));
  const canaryError = new main.Error();
  let hasRunOut = false;
  // Not a listener, since honest code may remove all of those.
  intercept(process, "emit", (emit, self, values) => {
    if (values[0] === "beforeExit" && !isCalledByCodeUnderTest()) hasRunOut = true;
    if (values[0] !== "exit") return Reflect.apply(emit, self, values);
    if (!hasRunOut && isCalledByCodeUnderTest()) send("broken", { message: "The code under test ended the process" });
    tamper.check("at the end");
    runCanaries(canaryError);
    send("ended");
    return Reflect.apply(emit, self, values);
  });
}

module.exports = { watchTestFile };
