// Opens each file in speedscope, and prints a line with what speedscope then exports.
// Usage: node speedscope.js CHROMIUM FILE...
import { readFileSync } from "node:fs";
import { chromium } from "playwright-core";

const application = new URL(
  "../../../node_modules/speedscope/dist/release/index.html",
  import.meta.url,
);
const [executablePath, ...files] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
try {
  // It draws with WebGL, here in software, so a small window saves time.
  const page = await browser.newPage({ viewport: { width: 800, height: 200 } });
  page.setDefaultTimeout(120_000);
  page.on("console", (message) => {
    if (message.type() !== "log" && !/GL Driver|WebGL|^import:/.test(message.text()))
      process.stderr.write(`${message.text()}\n`);
  });
  for (const file of files) {
    await page.goto(application.href);
    await page.setInputFiles("#file", file);
    await page.getByText("Left Heavy").waitFor();
    const download = page.waitForEvent("download");
    await page.getByText("Export").first().click();
    process.stdout.write(`${readFileSync(await (await download).path(), "utf8")}\n`);
  }
} finally {
  await browser.close();
}
