// Drives Chromium for browser.py. Each line of input names a method of Playwright's page, or one of
// the helpers here, and each line of output is its result.
import { createInterface } from "node:readline";
import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: process.argv[2] });
let page;
let pageOptions;
let requests = [];
let errors = [];

/** A new window costs a second of CPU time, so the last one is used again if it fits. */
async function clearPage(options) {
  if (isDeepStrictEqual(options, pageOptions)) {
    await page.goto("about:blank");
    await page.mouse.move(0, 0);
    return;
  }
  await page?.context().close();
  page = await browser.newPage({ viewport: { width: 1366, height: 768 }, ...options });
  pageOptions = options;
  page.setDefaultTimeout(60_000);
  page.on("request", (request) => requests.push(request.url()));
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("dialog", (dialog) => errors.push(`dialog: ${dialog.message()}`));
}

/** Until the page shows its fragment and its canvases are painted. */
async function waitForPaint() {
  await page.evaluate(async () => {
    const frame = () => new Promise((resolve) => requestAnimationFrame(resolve));
    const sorted = (text) => text.slice(1).split("&").sort().join();
    const isReady = () => {
      const state = document.querySelector("main")?.dataset.state;
      if (state === undefined) return document.querySelector("header, [role=alert]");
      return sorted(state) === sorted(new URL(location).hash.replaceAll("%20", "+"));
    };
    for (let tries = 0; tries < 3000 && !isReady(); tries++) await frame();
    await frame();
    await new Promise((resolve) => setTimeout(resolve));
  });
}

/** All of a grid's rows, for which it scrolls through them. */
async function readGrid(grid) {
  const rows = [];
  const count = grid.getAttribute("aria-rowcount") - 1;
  for (let top = 0; top < grid.scrollHeight && rows.length < count; top += grid.clientHeight) {
    grid.scrollTop = top;
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    for (const row of grid.querySelectorAll("[role=rowgroup] > [role=row]")) {
      const cells = [...row.querySelectorAll("[data-key]")].map(({ dataset }) => [
        dataset.key,
        dataset.value ?? null,
      ]);
      rows[row.getAttribute("aria-rowindex") - 2] = {
        ...Object.fromEntries(cells),
        depth: (row.getAttribute("aria-level") ?? 1) - 1,
        shown: row.innerText,
      };
    }
  }
  grid.scrollTop = 0;
  return rows;
}

const helpers = {
  async open(url, options) {
    await clearPage(options);
    [requests, errors] = [[], []];
    await page.goto(url);
    await waitForPaint();
    return page.evaluate(() => performance.now());
  },
  waitForPaint,
  requests: () => requests,
  rows: (label) => page.locator(`.grid[aria-label="${label}"]`).evaluate(readGrid),
  texts: (selector) => page.locator(selector).allInnerTexts(),
  box: (selector) => page.locator(selector).first().boundingBox(),
  shoot: async (path) => void (await page.screenshot({ path })),
  goBack: async () => void (await page.goBack()),
  /** The colour at a point of a canvas. */
  colour: (selector, x, y) =>
    page
      .locator(selector)
      .evaluate(
        (canvas, [x, y]) => [...canvas.getContext("2d").getImageData(x, y, 1, 1).data],
        [x, y],
      ),
  /** Sets the fragment, and gives the milliseconds until the screen shows it. */
  go: (fragment) =>
    page.evaluate(async (fragment) => {
      const start = performance.now();
      if (fragment === location.hash.slice(1)) return 0;
      await new Promise((resolve) => {
        document.defaultView.addEventListener("hashchange", resolve, { once: true });
        location.hash = fragment;
      });
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      return performance.now() - start;
    }, fragment),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...values] = JSON.parse(line);
  try {
    const [part, method] = name.split(".");
    const owner = name in helpers ? helpers : method ? page[part] : page;
    const result = await owner[method ?? name](...values);
    console.log(JSON.stringify({ result, errors: errors.splice(0) }));
  } catch (error) {
    console.log(JSON.stringify({ errors: [error.stack] }));
  }
}
await browser.close();
