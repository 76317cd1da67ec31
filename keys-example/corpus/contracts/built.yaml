claims:
  built: {required: [artifact_digest]}
  c: {about: {source_of: built}, required: [test_exit_code]}
