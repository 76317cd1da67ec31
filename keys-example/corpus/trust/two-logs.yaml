version: 1
logs:
- origin: log.example
  checkpoint_key: log.example+2eb9e1c6+Aeh/LThSHlq/dkPVJ3eKSzJdfD/RR3drYo1LiPpEW5wr
  seal_key: MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEe5oyhkBQ854TP+c6eQZQBn1t3E0br4Y05mzAD829DzoJZeqaqAtGWmDPSd8OrFHsi3p8eE/AxbHNsJPBvCVlFw==
- origin: scratch.example
  checkpoint_key: scratch.example+379f668e+Adknphi44qsHgu5g/r4noBGfTEwA5qzJz7Dj+Z1g1SgQ
  seal_key: MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEJDF5Rc5QjY9C53xVUtwJJYNUjru9E+AJTrCnXHkBE89L05f6C885z93/STtEkeuxy07+0AARrcv+IfxYvcpczw==
principals:
- name: agent
  role: agent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEePJGRU3vtGZLEED2dpfrXlC1PQ0CypLpXaGQmPQO1Y/M4tqxu2B0MvAJ639XRkm/mGoDpHkK13k7iYVQmBvQKA==
- name: harness
  role: harness
  may:
  - verify
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEnDMMx4rESPAelO1MaKYPBWTCeWb9KtZlUstU6EP6piKu9dneN2wi3BF84nGrb/m0ZpP1Z/8/4vZUO/AltrMlAg==
- name: admin
  role: harness
  may:
  - admin
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE/jlfh8pv9Bg7fRBndwVhRSQqsyh2qGgXvfCQFOzVFpPATZ3E3xxoNYDRhtY+zexukloGA7Ei05Zxo7GL0Znybg==
- name: second-admin
  role: harness
  may:
  - admin
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEEPksL90s51eISlWV/3u2pV1y7us5L+G7igL/QYJHs0lrmeVa4Yc3Yb3UxXxcox6qjtYGWrrhEKfQqtxyHOVhaQ==
- name: ci
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEPwDuoBexj5gmW/DMeDMk2MJHaTv0gCDwPlCY5Nm4i4u5VQdnqcQhyFgaE1az28UnfPEfhBDqm+BdVYE7uIs0FQ==
- name: security
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEzRXeHP0HeBM9reSBBKh5+6iqTAR+wVBBN0GXelP52vegeNBQA4zWQ/7eqFnPq6kb4eWf4Gc39jpVI8HRB8rUYQ==
- name: sre
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEuHHTkjfe6rXwY6P6ztr26xzkkXPfOtM4h96whgDDDMg2MNOisTZ7HHgBo+dciXMiDXgBYm3atJBNUDZS5Wdq0Q==
