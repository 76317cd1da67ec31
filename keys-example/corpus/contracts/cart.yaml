project: svc/cart
claims:
  c:
    required: [{type: test_exit_code, collect: {run: pytest}}]
