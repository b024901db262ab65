const assert = require("node:assert");

exports.same = (actual, expected) => assert.deepStrictEqual(actual, expected);
