freshness: {max_age: 1m}
claims:
  c:
    required: [{type: test_exit_code, collect: {run: pytest}}]
