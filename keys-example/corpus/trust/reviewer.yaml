version: 1
logs:
- origin: log.example
  checkpoint_key: log.example+a120244a+ASFDfJOkr3DuVsVTWLx7BZ2pDCaJfzHQ2Zk9wFyeCvMr
  seal_key: MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE1h2gzjWeYJ4veJMqMCZQaibSYCmzHi+tMw382MSVrC2l+XHLVURk6nDb8diH8liGJ71RyoiQIX/ZWSAD3j4QxQ==
principals:
- name: agent
  role: agent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEBtT1nFNI3zBldoQOW6RZ4psfs5twISx+3wHYku6ysjqAVX00YbCjD0l5ChZpNZTyht15KLgyH4ZKr4brZEu0jg==
- name: harness
  role: harness
  may:
  - verify
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE3quFTWPUTvj7MFbH/F7CHV8n++i2ZWTkJcAKMcFt02Stb1GjIVadi1K6YwSFXoqJ84Jqe/9Uz1HzDNFlwvHhGQ==
- name: admin
  role: harness
  may:
  - admin
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE8zpxgXs5k8+yD13FnxOWzoE9aQhzZKnZO/n1LpKzKSuLNjVzRNBQrkMTMcbWaIJDv8uKczPz5xcbFoX4f9ev9w==
- name: second-admin
  role: harness
  may:
  - admin
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEqBNyXy2VJ1dOyKerZFQf3zYkm4RcDE5HFILh6b1652PIErbS+qenTZ900Vz6Wgad14vOsC1rgNTQ1N1fvQQaXQ==
- name: ci
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEjUBwBOX+mzPQ7adAH3LPRnJvP/UvtyrqkOBv8FGJT5eJhD2Ma2KYnRnnHvQsRezzibrPs6DxlLjC5XOTn8ODkw==
- name: security
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEdFEDANvNilK7mTVh2qLRQNWmxN8oK7j8err1E2K7Pbl0HbPuuHE93jf0X8XPgQxrlk6g9H1pCK+4k8oppbHEvg==
- name: sre
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEYCrD3q47W2Qn58EJyXWes8ujAjk1U+5xQ2XsOVmK7Tk0IrcQoqkbR8X/B09tfJnWWG9IThoJrXBlYjQSouv3Bw==
- name: reviewer
  role: harness
  may:
  - approve
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEC4EC67bGxW3Qy2mgBC5Hl+SX9z5mBnNFiE9hYt/7goFeprryChtTPtyc8fIUCsl39knvKreoAqCV+zemg1Qpyg==
