// @ts-check
// Stands in front of a function while keeping its name, length and properties.
"use strict";

/**
 * @param {any} owner
 * @param {PropertyKey} key
 * @param {(original: Function, self: any, values: any[]) => unknown} apply
 */
function intercept(owner, key, apply) {
  if (typeof owner[key] !== "function") return;
  owner[key] = new Proxy(owner[key], { apply: (original, self, values) => apply(original, self, Array.from(values)) });
}

module.exports = { intercept };
