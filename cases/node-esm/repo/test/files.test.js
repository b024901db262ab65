// Reads files.
import assert from "node:assert/strict";
import { test } from "node:test";
import { firstLine, total } from "../src/tip.js";

test("reads a file", () => assert.equal(total(new URL("dinner.txt", import.meta.url)), 1234));
test("reads a file", () => assert.equal(firstLine(new URL(import.meta.url)), "// Reads files."));
test("reads receipts", { todo: true }, () => assert.fail("not yet"));
