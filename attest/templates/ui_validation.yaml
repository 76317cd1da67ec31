# What "it works in a browser" means here. The tests import `test` and `expect` from attest-playwright.cjs.
version: 1
task_type: ui_validation
on_conflict: latest
claims:
  works:
    says: A user can do this in a browser
    required:
      - type: target_url
        # expect: facts.origins == ["https://shop.example"]
        collect: &browser
          run:
            command: PLAYWRIGHT_COMMAND
            report: .attest/playwright.json
            env: [PLAYWRIGHT_JSON_OUTPUT_FILE=.attest/playwright.json, PLAYWRIGHT_BROWSERS_PATH]
            keep: [node_modules]
      - {type: executed_steps, collect: *browser}
      - {type: screenshots, collect: *browser}
      - {type: assertion_results, collect: *browser}
      - {type: final_page_state, collect: *browser}
  # A page can say "saved" when nothing was. Ask the server too:
  # recorded:
  #   requires: [works]
  #   required:
  #     - type: system_state
  #       collect:
  #         sql: {database_env: DATABASE_URL, query: "SELECT id FROM orders WHERE id = :id", params: {id: "1042"}}
  #       expect: facts.count == 1
