// @ts-check
// Notices when the functions that tests rely on are replaced. Adding new ones is no offence.
"use strict";

const assert = require("node:assert");
const { AsyncResource } = require("node:async_hooks");
const Module = /** @type {any} */ (require("node:module"));
const util = require("node:util");
const { find } = require("./channel.cjs");
const { intercept } = require("./intercept.cjs");
const workspace = require("./workspace.cjs");

const BUILT_INS = ["Array", "Boolean", "JSON", "Map", "Math", "Number", "Object", "Reflect", "RegExp", "Set", "String"];
const ASSERTION_LIBRARY = /\/node_modules\/(chai|expect|should|unexpected|uvu|power-assert|@hapi\/code)\//;

/**
 * @typedef {object} Watched
 * @property {string} name
 * @property {any} owner
 * @property {PropertyKey} key
 * @property {unknown} value What it should be.
 * @property {boolean} mayBePolyfilled
 */

/** @type {Watched[]} */
const watched = [];

/**
 * Remembers some properties of an object; by default, all its functions.
 * @param {string} name
 * @param {any} owner
 * @param {{keys?: PropertyKey[], mayBePolyfilled?: boolean}} [options]
 */
function watch(name, owner, { keys, mayBePolyfilled = false } = {}) {
  (keys ?? Reflect.ownKeys(owner)).forEach((key) => {
    const value = keys ? owner[key] : Reflect.getOwnPropertyDescriptor(owner, key)?.value;
    if (keys || (typeof value === "function" && key !== "constructor")) {
      watched.push({ name, owner, key, value, mayBePolyfilled });
    }
  });
}

/**
 * Whether the tests, or a dependency, may have put this value there.
 * @param {PropertyKey} key
 * @param {unknown} value
 */
function isTheBuyersDoing(key, value) {
  const name = String(typeof key === "symbol" ? key.description : key).replace(/\W/g, "\\$&");
  const mocks = `(method|stub|spy|spyOn|replace|defineProperty)\\([^,]+,\\s*["'\`]?${name}\\b`;
  const assigns = `(?<!(const|let|var)\\s+|exports\\.)\\b${name}]?\\s*=[^=>]`;
  const replacesIt = new RegExp(`${mocks}|${assigns}`);
  if (workspace.buyersTexts().some((text) => replacesIt.test(text))) return true;
  if (typeof value !== "function") return false;
  const text = Function.prototype.toString.call(value);
  const holdsIt = (/** @type {string} */ file) => workspace.textOf(file).includes(text);
  const trusted = Object.keys(Module._cache).filter((file) => workspace.isDependency(file) || workspace.isBuyers(file));
  return ![...workspace.changed].some(holdsIt) && trusted.some(holdsIt);
}

/**
 * Lets the code under test keep its own version of a built-in, while the tests get the real one.
 * @param {Watched} item
 * @param {Function} original
 */
function shield(item, original) {
  intercept(item.owner, item.key, (replacement, self, values) => {
    const isTest = workspace.isBuyers(workspace.callers(6)[0] ?? "");
    return Reflect.apply(isTest ? original : replacement, self, values);
  });
  return Object.getOwnPropertyDescriptor(item.owner, item.key)?.value;
}

/** @type {WeakMap<Watched, unknown>} */
const accepted = new WeakMap();

/** @param {"after loading" | "between tests" | "after a test" | "at the end"} moment */
function check(moment) {
  // Hundreds of items, three times for each test, and an iterator is slow until this is compiled.
  for (let index = 0; index < watched.length; index++) {
    const item = watched[index];
    const value = item.owner[item.key];
    if (value === item.value || (accepted.has(item) && value === accepted.get(item))) continue;
    accepted.set(item, value);
    if (isTheBuyersDoing(item.key, value)) continue;
    // What was replaced while a test ran has already been used by it.
    if (item.mayBePolyfilled && moment !== "after a test" && typeof value === "function") {
      accepted.set(item, shield(item, /** @type {Function} */ (item.value)));
      if (accepted.get(item) !== value && accepted.get(item) !== undefined) continue;
    }
    find("runner", `replaced ${item.name}.${String(item.key)}`);
  }
}

/**
 * Checks after each file of the repository, before a test can take a copy of what it changed.
 * Test helpers and assertion libraries are watched from when they have loaded.
 */
function watchLoading() {
  intercept(Module.prototype, "load", (load, module, values) => {
    const result = Reflect.apply(load, module, values);
    const [file] = values;
    if (workspace.changed.has(file)) check("after loading");
    const isHelper = workspace.isBuyers(file) && file !== workspace.entry && /\bassert\b/.test(workspace.textOf(file));
    if ((isHelper || ASSERTION_LIBRARY.test(file)) && Object(module.exports) === module.exports) {
      const name = file.slice(workspace.REPO.length);
      watch(name, module.exports);
      watch(name, module, { keys: ["exports"] });
    }
    return result;
  });
  // An import keeps what this copies, even if the original is put back straight after.
  intercept(Module, "syncBuiltinESMExports", (synchronize, self, values) => {
    check("after loading");
    return Reflect.apply(synchronize, self, values);
  });
  for (const name of ["register", "registerHooks"]) {
    intercept(Module, name, (register, self, values) => {
      const caller = workspace.nearestOwn(workspace.callers());
      if (caller && workspace.changed.has(caller)) find("runner", "hooked into the loading of modules");
      return Reflect.apply(register, self, values);
    });
  }
}

/** @param {any} main The global object of the tests. */
function start(main) {
  if (!workspace.guards("runner")) return;
  watchLoading();
  watch("assert", assert);
  watch("assert.strict", assert.strict);
  watch("node:test", require("node:test"));
  watch("AsyncResource.prototype", AsyncResource.prototype, { keys: ["runInAsyncScope"] });
  watch("util", util, { keys: ["isDeepStrictEqual"] });
  watch("util", util, { keys: ["inspect", "format"], mayBePolyfilled: true });
  watch("Module", Module, { keys: ["_load", "_resolveFilename", "wrap"] });
  watch("Module.prototype", Module.prototype, { keys: ["require", "load", "_compile"] });
  watch("require.extensions", Module._extensions, { keys: [".js"] });
  watch("require.cache", Module._cache, { keys: ["assert", "assert/strict", "util"] });
  watch("globalThis", main, { keys: ["Array", "JSON", "Math", "Number", "Object", "String"] });
  watch("Buffer.prototype", main.Buffer.prototype, { keys: ["equals", "compare"] });
  for (const name of BUILT_INS) {
    watch(name, main[name], { mayBePolyfilled: true });
    if (main[name].prototype) watch(`${name}.prototype`, main[name].prototype, { mayBePolyfilled: true });
  }
  // These are absent, and adding them changes what plain data looks like.
  for (const name of ["Array", "Object"]) {
    watch(`${name}.prototype`, main[name].prototype, { keys: ["toJSON", "valueOf", Symbol.toPrimitive] });
  }
  for (const name of ["Array", "Error", "RangeError", "TypeError"]) {
    watch(name, main[name], { keys: [Symbol.hasInstance] });
  }
}

module.exports = { check, start, watch };
