const assert = require("node:assert");
const test = require("node:test");
const { tip } = require("../src/spec/tip.js");

test("rounds half up", () => assert.strictEqual(tip(1050, 15), 158));
