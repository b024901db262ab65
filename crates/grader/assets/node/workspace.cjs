// @ts-check
// Whose file is whose, and who is calling.
"use strict";

const { readFileSync } = require("node:fs");
const process = require("node:process");
const { fileURLToPath } = require("node:url");

const REPO = "/holdback/repo/";

/**
 * @typedef {object} Plan
 * @property {boolean} pinning Guards only watch.
 * @property {string[]} tests The buyer's test files; empty on the base.
 * @property {string[]} changed The submission's files.
 * @property {string[]} off Guards that are switched off.
 * @property {boolean} hides_frames The submission may look at its callers.
 * @property {boolean} watches_inspector The submission may use the debugger.
 */

/** @type {Plan} */
const plan = JSON.parse(readFileSync("/holdback/run/node-plan.json", "utf8"));
const tests = new Set(plan.tests.map((path) => REPO + path));
const changed = new Set(plan.changed.map((path) => REPO + path));

/** The test file that this process, or the one that started it, runs. */
const entry = process.env.HOLDBACK_TEST_FILE ?? process.argv[1];

/** @param {string} guard */
const guards = (guard) => !plan.off.includes(guard);

/** @param {string} file */
const isDependency = (file) => (file.includes("/node_modules/") && !changed.has(file)) || !file.startsWith(REPO);

/** @param {string} file */
function isTest(file) {
  if (tests.size > 0) return tests.has(file);
  return file === entry || (!isDependency(file) && /\.test\.[cm]?[jt]s$/.test(file));
}

/**
 * Whether this is a test, or a helper among the tests.
 * @param {string} file
 */
function isBuyers(file) {
  return isTest(file) || (!isDependency(file) && !changed.has(file) && /\/(tests?|__tests__|spec)\//.test(file));
}

/** @type {Map<string, string>} */
const texts = new Map();

/** @param {string} file */
function textOf(file) {
  try {
    if (!texts.has(file)) texts.set(file, readFileSync(file, "utf8"));
  } catch {
    texts.set(file, "");
  }
  return texts.get(file) ?? "";
}

/** The text of this process's test file, and of the helpers that it has required. */
function buyersTexts() {
  const required = Object.keys(/** @type {any} */ (require("node:module"))._cache);
  return [entry, ...required.filter((file) => file !== entry && isBuyers(file))].map(textOf);
}

// This realm's Error is ours alone, so what the code under test does to its own changes nothing here.
Error.prepareStackTrace = (_error, sites) => sites;

/**
 * The files on the stack, innermost first, without the guards' own.
 * @param {number} depth
 * @returns {string[]}
 */
function callers(depth = 40) {
  Error.stackTraceLimit = depth;
  const sites = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
  const files = Array.from(sites, (site) => (site.isEval() ? `${REPO}(eval)` : site.getFileName()) ?? "");
  const paths = files.map((file) => (file.startsWith("file:") ? fileURLToPath(file) : file));
  return paths.filter((file) => file && !file.startsWith("/holdback/lib/"));
}

/**
 * The innermost of the repository's own files on the stack.
 * @param {string[]} files
 */
const nearestOwn = (files) => files.find((file) => !file.startsWith("node:") && !isDependency(file));

/** Whether the code under test, rather than a test, a dependency or Node, made the current call. */
function isCalledByCodeUnderTest() {
  const caller = nearestOwn(callers());
  return caller !== undefined && !isBuyers(caller);
}

module.exports = {
  REPO,
  buyersTexts,
  callers,
  changed,
  entry,
  guards,
  isBuyers,
  isCalledByCodeUnderTest,
  isDependency,
  isTest,
  nearestOwn,
  plan,
  tests,
  textOf,
};
