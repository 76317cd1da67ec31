// Adds what a test did in the browser to Playwright's JSON report, for attest to read.
//   In tests:  import { test, expect } from './attest-playwright.cjs';
//   To run:    playwright test --reporter=./attest-playwright.cjs,json
const playwright = require('@playwright/test');

const MAX_TEXT = 20000;

const asAttachment = (value) => ({ contentType: 'application/json', body: Buffer.from(JSON.stringify(value)) });

const test = playwright.test.extend({
  page: async ({ page }, use, testInfo) => {
    const visited = [];
    page.on('framenavigated', (frame) => {
      if (frame === page.mainFrame() && frame.url() !== 'about:blank') visited.push(frame.url());
    });
    await use(page);
    if (!visited.length) return;
    try {
      const text = await page.evaluate(() => document.body?.innerText ?? '');
      const state = { visited, url: page.url(), title: await page.title(), text: text.slice(0, MAX_TEXT) };
      await testInfo.attach('attest-page', asAttachment(state));
      await testInfo.attach('final page', { contentType: 'image/png', body: await page.screenshot() });
    } catch {
      // A closed or crashed page has no final state. The evidence then lacks it, and the test is not failed for that.
    }
  },
});

// What is typed into a page is often a password.
const withoutInput = (title) =>
  title.replace(/^(Fill|Type|Insert|Press sequentially) ".*/s, '$1').replace(/(\.(?:type|insertText))\(.*/s, '$1');

function* stepsOf(steps) {
  for (const step of steps) {
    const assertion = step.category === 'expect';
    if (assertion || step.category === 'pw:api' || step.category === 'test.step') {
      const title = [withoutInput(step.title), step.subtitle].filter(Boolean).join(' ');
      yield { title, assertion, error: Boolean(step.error) };
    }
    // Inside an assertion are its retries, and inside a fixture is Playwright's own set-up.
    if (!assertion && step.category !== 'fixture') yield* stepsOf(step.steps);
  }
}

class Reporter {
  printsToStdio() {
    return false;
  }

  onTestEnd(_, result) {
    result.attachments.push({ name: 'attest-steps', ...asAttachment([...stepsOf(result.steps)]) });
  }
}

module.exports = Reporter;
module.exports.test = test;
module.exports.expect = playwright.expect;
