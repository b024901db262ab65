import assert from "node:assert";
import { describe, it } from "node:test";
import { tip, tips } from "../src/tip.js";

describe("a tip", () => {
  it("rounds up", () => {
    const amount = tip(1001, 10);
    assert.equal(amount, 101);
  });
  it("is offered at two rates", async (t) => {
    t.mock.method(Math, "random", () => 0);
    await t.test("in order", () => assert.strictEqual(JSON.stringify(tips(1001)), "[101,201]"));
  });
  it.skip("knows yen", () => assert.fail("not yet"));
});
