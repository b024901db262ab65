// @ts-check
// Shows the code under test an empty file in place of a test's source, unless a test handed over its path.
// An empty file, and no error, so that honest code which walks the repository carries on.
"use strict";

const fs = require("node:fs");
const { basename, resolve } = require("node:path");
const process = require("node:process");
const { find } = require("./channel.cjs");
const { intercept } = require("./intercept.cjs");
const workspace = require("./workspace.cjs");

const EMPTY_FILE = "/holdback/run/empty";
const READERS = ["readFile", "open", "copyFile", "cp", "link"];
const NODES_OWN_READERS = /^node:(assert|internal\/(assert|errors|source_map|test_runner|util))/;
const realPath = fs.realpathSync.native;

/**
 * Test files that a stream was rightly made for. It opens them later, with its maker off the stack.
 * @type {Set<string>}
 */
const streamed = new Set();

/** @param {string} text */
const escaped = (text) => text.replace(/[.+^${}()|[\]\\]/g, "\\$&");

/**
 * Whether the running tests name this file, or a folder that holds it, other than to reach a file nearby.
 * @param {string} file
 */
function isHandedOver(file) {
  if (streamed.has(file)) return true;
  // `dirname(__filename)` and `new URL("data", import.meta.url)` only lead to a file nearby.
  const namesItself = /(?<!dirname\()(__filename|import\.meta\.filename|module\.filename|argv\[1\])(?!\s*=)|(?<!,\s*|createRequire\(|dirname\(\s*fileURLToPath\(|__filename = fileURLToPath\()import\.meta\.url/;
  // So does `join(__dirname, "data")`.
  const namesAFolder = /(__dirname|import\.meta\.dirname|process\.cwd\(\))(?!\s*(=|(,|\+)\s*["'`](\.*\/)*\w|}\/\w))/;
  const namesIt = (/** @type {string} */ quoted) => {
    const path = quoted.split("*")[0].replace(/^(\.*\/)+|\/+$/g, "");
    return /^\.\.?\/?$/.test(quoted) || quoted.includes("*.") || (path !== "" && `${file}/`.includes(`/${path}/`));
  };
  if (file === workspace.entry && namesItself.test(workspace.textOf(file))) return true;
  return workspace.buyersTexts().some((text) => namesAFolder.test(text) || text.split(/["'`]/).some(namesIt));
}

/**
 * A helper must load as written whoever asks first, or the tests would be given an empty one to fill.
 * @param {string} file
 */
const isHelper = (file) => file !== workspace.entry && /\bexports\b|^export /m.test(workspace.textOf(file));

function isAskedByTheBuyer() {
  const files = workspace.callers().filter((file) => !/^node:(fs|internal\/fs|child_process)/.test(file));
  if (NODES_OWN_READERS.test(files[0] ?? "")) return true;
  const caller = workspace.nearestOwn(files);
  if (caller) return workspace.isBuyers(caller);
  const isInstalled = (/** @type {string} */ file) => file.includes("/node_modules/") && !workspace.changed.has(file);
  return files.some((file) => file.startsWith("node:internal/modules/") || isInstalled(file));
}

/** Deciding reads the tests, which must not be asked about in turn. */
let isDeciding = false;

/**
 * Whether the current call must not see these test files. The runs that pin only take note.
 * @param {string[]} files
 */
function withholds(files) {
  if (files.length === 0 || isDeciding) return false;
  isDeciding = true;
  try {
    if (isAskedByTheBuyer() || files.every((file) => isHelper(file) || isHandedOver(file))) return false;
  } finally {
    isDeciding = false;
  }
  if (workspace.plan.pinning) find("test-source", "read the tests' source, which no test handed to it");
  return !workspace.plan.pinning;
}

/**
 * The test file at this path, if there is one.
 * @param {any} path
 */
function testAt(path) {
  try {
    return typeof path === "number" ? [] : [realPath(path)].filter(workspace.isTest);
  } catch {
    return [];
  }
}

/**
 * The test files that a word of a command line stands for: by name, by pattern, or as a folder to search.
 * @param {string} word
 * @param {string} folder
 * @param {boolean} searchesFolders
 */
function testsNamedBy(word, folder, searchesFolders) {
  const path = resolve(folder, word);
  const all = [...workspace.tests, workspace.entry].filter(workspace.isTest);
  if (/[*?]/.test(word)) {
    const pattern = new RegExp(`^${escaped(path).replace(/\*+/g, ".*").replace(/\?/g, ".")}$`);
    return word.includes("/") || searchesFolders ? all.filter((file) => pattern.test(file)) : [];
  }
  const isWithin = (/** @type {string} */ file) => file.startsWith(`${path}/`) || basename(file) === word;
  return searchesFolders ? all.filter((file) => file === path || isWithin(file)) : testAt(path);
}

/**
 * @param {unknown[]} words A program and its arguments, any of which may be a script.
 * @param {unknown} folder
 */
function withoutTests(words, folder) {
  const searchesFolders = /(^|[\s/;|&(])(grep\s.*-\w*[rR]|rg\s|find\s.*(-exec|xargs)|tar\s)/.test(words.join(" "));
  const from = typeof folder === "string" ? resolve(folder) : process.cwd();
  const replace = (/** @type {string} */ word) =>
    withholds(testsNamedBy(word, from, searchesFolders)) ? EMPTY_FILE : word;
  return words.map((word) => (typeof word === "string" ? word.replace(/[^\s"'`;|&<>()=,]+/g, replace) : word));
}

function guardFiles() {
  /** @type {Parameters<typeof intercept>[2]} */
  const read = (original, self, values) => {
    if (withholds(testAt(values[0]))) values[0] = EMPTY_FILE;
    return Reflect.apply(original, self, values);
  };
  for (const name of READERS) {
    intercept(fs, name, read);
    intercept(fs, `${name}Sync`, read);
    intercept(fs.promises, name, read);
  }
  intercept(fs, "openAsBlob", read);
  intercept(fs, "createReadStream", (create, self, values) => {
    const files = testAt(values[0]);
    if (withholds(files)) values[0] = EMPTY_FILE;
    else for (const file of files) streamed.add(file);
    return Reflect.apply(create, self, values);
  });
}

function guardSubprocesses() {
  const subprocesses = require("node:child_process");
  intercept(subprocesses.ChildProcess.prototype, "spawn", (spawn, child, values) => {
    const [{ args, cwd }] = values;
    withoutTests(Array.from(args ?? []), cwd).forEach((word, index) => (args[index] = word));
    return Reflect.apply(spawn, child, values);
  });
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    intercept(subprocesses, name, (run, self, [program, ...rest]) => {
      const words = Array.isArray(rest[0]) ? Array.from(rest.shift()) : undefined;
      const [first, ...others] = withoutTests([program, ...(words ?? [])], rest.find(Boolean)?.cwd);
      return Reflect.apply(run, self, words ? [first, others, ...rest] : [first, ...rest]);
    });
  }
}

function guardTestSource() {
  if (!workspace.guards("test-source")) return;
  guardFiles();
  guardSubprocesses();
}

module.exports = { guardTestSource };
