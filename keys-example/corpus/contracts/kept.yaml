claims:
  suite: {required: [{type: test_result, collect: {run: {command: pytest, report: r.xml}}}]}
  c: {required: [{type: test_baseline, collect: {baseline: suite}}]}
gates: {kept: {claims: [c]}}
