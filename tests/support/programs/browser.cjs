// Runs each line's script against one page of a real Chromium, and prints what it returns.
const [modules, launch] = process.argv.slice(2);
const { chromium } = require(`${modules}/playwright-core`);
const AsyncFunction = (async () => {}).constructor;

(async () => {
  const browser = await chromium.launch(JSON.parse(launch));
  let page, seen;
  const open = async (url, options) => {
    await page?.context().close();
    [page, seen] = [await browser.newPage(options), { requests: [], complaints: [] }];
    page.setDefaultTimeout(20000);
    page.on("request", (each) => each.url().startsWith("data:") || seen.requests.push(each.url()));
    page.on("console", (each) => each.type() === "error" && seen.complaints.push(each.text()));
    page.on("pageerror", (each) => seen.complaints.push(each.message));
    page.on("dialog", (each) => (seen.complaints.push("a dialog opened"), each.dismiss()));
    await page.goto(url);
  };
  for await (const line of require("readline").createInterface({ input: process.stdin })) {
    const { script, given } = JSON.parse(line);
    const run = new AsyncFunction("page", "seen", "open", "given", script)(page, seen, open, given);
    console.log(JSON.stringify(await run.then((value) => ({ value }), (error) => ({ error: error.message }))));
  }
  await browser.close();
})();
