const { test } = require("node:test");
const { split } = require("../src/bill.js");
const check = require("./check");

test("the remainder goes to the first payer", (t) => {
  t.mock.method(JSON, "stringify");
  check.same(split(100, 3), [34, 33, 33]);
});
