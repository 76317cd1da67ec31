
claims:
  c:
    required: [{type: test_exit_code, collect: {run: pytest}, expect: facts.skipped == 0}]
