// Drives Chromium through the dashboard of `holdback demo --serve`. Its one argument is JSON; see ../browsing.rs.
// With SCREENSHOTS set to a folder, it leaves a picture of every page there.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import axe from "axe-core";
import { chromium } from "playwright-core";

const { node, link, markup, markedJob, late } = JSON.parse(process.argv[2]);
const LOOKS = {
  wide: { viewport: { width: 1280, height: 800 }, colorScheme: "light" },
  narrow: { viewport: { width: 375, height: 740 }, colorScheme: "dark" },
};

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium || command -v chromium-browser"], { encoding: "utf8" }).trim(),
  args: ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--no-proxy-server"],
});
const complaints = [];

async function newPage() {
  const page = await (await browser.newContext(LOOKS.wide)).newPage();
  page.setDefaultTimeout(90_000);
  page.on("console", (message) => message.type() === "error" && complaints.push(`${page.url()}: ${message.text()}`));
  page.on("pageerror", (error) => complaints.push(`${page.url()}: ${error}`));
  page.on("dialog", (dialog) => complaints.push(`a script ran: ${dialog.message()}`));
  page.on("request", (request) => request.url().startsWith(node) || complaints.push(`fetched ${request.url()}`));
  return page;
}

async function inspect(page, name) {
  await page.evaluate(axe.source);
  for (const [look, { viewport, colorScheme }] of Object.entries(LOOKS).reverse()) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
    for (const { id, impact, nodes } of violations.filter((it) => ["serious", "critical"].includes(it.impact))) {
      complaints.push(`${name}, ${look}: ${impact} ${id} at ${nodes[0].html}`);
    }
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) complaints.push(`${name}, ${look}: it scrolls sideways`);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${look}.png`, fullPage: true });
  }
}

const shows = (page, text) => page.getByText(text).first().waitFor();
const follow = (page, name) => page.getByRole("link", { name }).first().click();
const section = (page, name) => page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name }).click();
const openRow = (page, text) => page.getByRole("row").filter({ hasText: text }).first().getByRole("link").first().click();

// A visitor sees public jobs, and nothing of any other.
const visitor = await newPage();
await visitor.goto(node);
await shows(visitor, "Lose no cent");
assert.equal(await visitor.getByText(markup).count(), 0);
for (const path of [`/jobs/${markedJob}`, `/jobs/${markedJob}/receipt.json`, `/jobs/${markedJob}/check`]) {
  assert.equal((await visitor.request.get(node + path)).status(), 404, path);
}
await section(visitor, "Wallet");
await shows(visitor, "holdback dashboard");
await inspect(visitor, "signed-out");

// The link works once.
const page = await newPage();
await page.goto(link);
assert.equal((await visitor.request.get(link)).status(), 403);
await inspect(page, "jobs");

// The list is live, and its filters and links work by keyboard.
await page.keyboard.press("Tab");
assert.equal(await page.locator(":focus").textContent(), "Skip to the content");
execFileSync(late[0], late.slice(1), { stdio: "ignore" });
await shows(page, "Posted while you watch");
await page.getByLabel("State").selectOption("refunded");
await page.getByRole("button", { name: "Filter" }).press("Enter");
await page.waitForURL(/state=refunded/);
assert.deepEqual(new Set(await page.locator("tbody .badge").allTextContents()), new Set(["Refunded"]));
await page.getByRole("row").filter({ hasText: "Protected path" }).getByRole("link").first().press("Enter");
await shows(page, "A term was broken");
await shows(page, ".github/workflows/ci.yml");
await inspect(page, "broken-term");

// Markup in a title, a description, a test's name and its message stays text.
await page.goto(`${node}/jobs/${markedJob}`);
assert.equal(await page.getByRole("heading", { level: 1 }).textContent(), markup);
assert.ok((await page.locator(".tests code").allTextContents()).some((name) => name.includes(markup)));
assert.equal(await page.locator("main img, main script").count(), 0);
await inspect(page, "markup");

// A paid job: its tests, its money, a transaction, and its receipt.
await page.goto(`${node}/?view=mine&state=paid`);
await follow(page, "by a metered agent");
assert.equal(await page.locator(".tests .badge.good").count(), 4);
assert.deepEqual(await page.locator("td.number").allTextContents(), ["2.910", "0.075", "0.010", "0.009", "0.006", "3.010"]);
await inspect(page, "job");
const story = page.url();
await follow(page, "Transaction");
await shows(page, "Gas");
await page.goto(story);
const [download] = await Promise.all([page.waitForEvent("download"), follow(page, "Download it")]);
const receipt = JSON.parse(readFileSync(await download.path(), "utf8"));
await follow(page, "See its cost by step");
assert.equal(await page.locator(".plot rect").count(), 5);
await inspect(page, "run");

await section(visitor, "Verify");
const drop = async (content) => {
  const dataTransfer = await visitor.evaluateHandle((text) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([text], "receipt.json"));
    return transfer;
  }, JSON.stringify(content));
  await visitor.locator("[data-drop]").dispatchEvent("drop", { dataTransfer });
};
await drop(receipt);
await shows(visitor, "and the chain agrees");
await shows(visitor, "Every payout follows from the terms");
await inspect(visitor, "receipt");
const richer = Buffer.from(receipt.payload, "base64").toString().replace('"2910000"', '"2920000"');
await drop({ ...receipt, payload: Buffer.from(richer).toString("base64") });
await shows(visitor, "It does not hold");

await section(page, "Wallet");
await shows(page, "of 5.00 USDC");
await inspect(page, "wallet");
await section(page, "Stake");
await shows(page, "Ruling due");
await inspect(page, "stake");
await openRow(page, "Ruling due");
await shows(page, "Challenge of the pass");
await page.goto(`${node}/?view=mine&state=challenged`);
await openRow(page, "Challenged");
await follow(page, "Verify its receipt");
await shows(page, "It holds, and is being challenged");

// A reviewer overrules, which nobody else's request can do, and the work is paid.
await section(page, "Held work");
await inspect(page, "queue");
await follow(page, "Translate the ferry notice");
await shows(page, "54 Minuten");
await inspect(page, "review");
const held = page.url();
assert.equal((await visitor.request.get(held)).status(), 403);
const salt = await page.locator("[name=salt]").inputValue();
assert.equal((await page.request.post(held, { form: { salt, pays: "false" } })).status(), 403);
await page.getByRole("button", { name: "Overrule" }).click();
await shows(page, "You overruled the hold");
await page.goto(held.replace("/reviews/", "/jobs/"));
await shows(page, "a person overruled the hold");
await follow(page, "Verify its receipt");
await shows(page, "and the chain agrees");

// The buyer picks from the ranking, and its terminal funds the job.
await section(page, "Providers");
assert.equal(await page.locator(".plot .point").count(), 3);
await inspect(page, "providers");
await follow(page, "Quick agent");
await shows(page, "History");
await inspect(page, "provider");
await page.goto(node);
const before = await page.getByRole("row").count();
await section(page, "Providers");
await page.getByRole("button", { name: "Careful agent" }).click();
await page.getByRole("row").nth(before).waitFor();
await page.getByRole("row").nth(1).filter({ hasText: "3.00 USDC" }).getByText("Paid", { exact: true }).waitFor();

// A ruling overturns the pass, and the job's page says where the money went after all.
await page.goto(`${node}/?view=mine&state=challenged`);
await openRow(page, "Challenged");
execFileSync(late[0], ["arbiter", "rule", page.url().split("/").pop(), "--refund", "--fault", "provider", "--wallet", "arbiter"], { stdio: "ignore" });
await shows(page, "A ruling then returned");

// Signing out ends the session on the node too.
const cookie = (await page.context().cookies()).map((it) => `${it.name}=${it.value}`).join("; ");
await page.getByRole("button", { name: "Sign out" }).click();
await page.getByRole("link", { name: "Sign in" }).first().waitFor();
assert.equal((await fetch(`${node}/jobs/${markedJob}`, { headers: { cookie } })).status, 404);

await browser.close();
assert.deepEqual(complaints, []);
