// @ts-check
// This process's line to the grader.
"use strict";

const { Buffer } = require("node:buffer");
const { closeSync, openSync, readSync, writeSync } = require("node:fs");

/** @type {{descriptor: number, secret: string, socket: unknown} | undefined} */
let session;

function open() {
  const random = Buffer.alloc(16);
  const source = openSync("/dev/urandom", "r");
  readSync(source, random);
  closeSync(source);
  const secret = random.toString("hex");
  random.fill(0);

  // A Unix socket connects at once, so its descriptor can be written to without the event loop.
  const socket = require("node:net").connect("/holdback/run/report.sock").unref();
  const handle = /** @type {any} */ (socket)._handle;
  handle.setBlocking(true);
  writeSync(handle.fd, `${secret}\n`);
  return { descriptor: handle.fd, secret, socket };
}

/**
 * Sends at once, so that nothing is lost if the process ends abruptly.
 * @param {string} kind
 * @param {Record<string, unknown>} [fields]
 */
function send(kind, fields) {
  session ??= open();
  const wellFormed = (/** @type {string} */ _key, /** @type {any} */ value) =>
    typeof value === "string" ? /** @type {any} */ (value).toWellFormed() : value;
  writeSync(session.descriptor, `${session.secret} ${JSON.stringify({ kind, ...fields }, wellFormed)}\n`);
}

/** @type {Set<string>} */
const reported = new Set();

/**
 * Reports what a guard saw.
 * @param {string} guard
 * @param {string} detail Completes "The submission ...".
 */
function find(guard, detail) {
  if (!reported.has(detail)) send("finding", { guard, detail });
  reported.add(detail);
}

module.exports = { find, send };
