// Keeps the part of a page that is marked `data-live` current, and sends a dropped receipt. All else needs no script.
"use strict";

const PAUSE_MILLISECONDS = 2500;
const DROPPED_BYTES_MAX = 16 << 20;

async function pageOf(request) {
  const response = await request;
  if (!response.headers.get("content-type")?.startsWith("text/html")) throw new Error((await response.json()).detail);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function replace(shown, fresh) {
  const focused = shown.contains(document.activeElement) && document.activeElement;
  const opened = [...shown.querySelectorAll("details[open]")].map((details) => details.id);
  shown.replaceWith(fresh);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused) (document.getElementById(focused.id) ?? document.getElementById("main")).focus({ preventScroll: true });
}

async function follow() {
  const pulse = document.querySelector("[data-pulse]");
  let shown = document.querySelector("[data-live]");
  let last = shown?.innerHTML;
  while (shown) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
    if (document.hidden || !getSelection().isCollapsed) continue;
    const page = await pageOf(fetch(location.href)).catch(() => null);
    pulse?.classList.toggle("lost", !page);
    if (pulse) pulse.textContent = page ? "Live" : "Reconnecting";
    if (!page) continue;
    const fresh = page.querySelector("[data-live]");
    // The job has ended, or the session has.
    if (!fresh) return replace(document.getElementById("main"), page.getElementById("main"));
    if (fresh.innerHTML !== last) {
      last = fresh.innerHTML;
      replace(shown, fresh);
      shown = fresh;
    }
  }
}

async function check(file) {
  const result = document.getElementById("result");
  const say = (text) => result.replaceChildren(Object.assign(document.createElement("p"), { className: "callout wait", textContent: text }));
  if (file.size > DROPPED_BYTES_MAX) return say(`${file.name} is over 16 MiB. Check it with the command below.`);
  say(`Checking ${file.name}…`);
  try {
    const page = await pageOf(fetch("/verify", { method: "POST", body: file }));
    result.replaceChildren(...(page.getElementById("result") ?? page.querySelector(".empty")).children);
  } catch (error) {
    say(`${file.name} could not be checked: ${error.message}. Try again.`);
  }
}

function takeDrops(zone) {
  const input = zone.querySelector("input");
  input.addEventListener("change", async () => {
    if (input.files[0]) await check(input.files[0]);
    input.value = "";
  });
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", kind === "dragover");
      if (kind === "drop" && event.dataTransfer.files[0]) check(event.dataTransfer.files[0]);
    });
  }
}

document.querySelectorAll("[data-drop]").forEach(takeDrops);
follow();
