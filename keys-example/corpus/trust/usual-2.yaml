version: 1
logs:
- origin: log.example
  checkpoint_key: log.example+33cdfb52+AYejAlkFrWY6aSIvPdeOfj0i+OwvHh0HAmSbJNN3Uent
  seal_key: MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEWg9KAPu6AfN5vY0ihCRg4eEQnfXn3TuCrtEZ1BztMuaLnwpBjCa4TaFXt9Kp2i43iaOLZyXlY9DwPGx49uNF0w==
principals:
- name: agent
  role: agent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEY5mePpdNP4cYtfnb3pr0R2IsRTZQXUC1I/83tK81oAUjgOO7lG2EzWHbfWoHSvaFUDINVZp5Um70hUsXX2zkSA==
- name: harness
  role: harness
  may:
  - verify
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEgjHI1V+AITJ81zEpl6lpj3+XxhfQmlLSXOJQ3Xbmb18Dj2PrexMnK1OvV68ZU4w0eC9reEk6PcDVUgJhb7hLKw==
- name: admin
  role: harness
  may:
  - admin
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEIOM/16SrgpDu0/x5U4QbCCNKVLCn7NdW5jJMKyNcqImi8vm4y0FbcfCXzZ6ZjY+vnbfbI3JhbeXD5zDKmM4QXQ==
- name: second-admin
  role: harness
  may:
  - admin
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEtIGzhwXbOIDC6pSk9qhmDQe9/9qnp3+e87/UvAJTPBPiKLvfasuHzyaC5PKX7LsS9HQp9vjA13t4D3Mvxfys5g==
- name: ci
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEUyaD8EGvDPJcTShT9AOGTcRFhB3Q4T2slby6oyKx++znrUwKu+lePo9uJ+zJ+0jh/WOlsaIAkvHbX/u4tVapAQ==
- name: security
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAErdmN+l5pA9DP5kXYSQAmTdL3MYvlfnL9vCpO/vw03hKfJxyqo/ADe5KB+PJZ5udloBgWyKkriYyv/u6FcvQAJg==
- name: sre
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEtFyAxvn+jMLgqubGCRofL8bZLVmIBhipu+PzeGuqmBLbvdUBecoEKL6wwdCmu3COylfEihXOXbXvuCdkY6n79w==
