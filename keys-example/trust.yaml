version: 1
logs:
- origin: example.internal
  checkpoint_key: example.internal+5bdef29a+AXNj+C4y11qqn7ocZGyTcnmh3bGYAPsyJBd2gd5vE5UA
  seal_key: MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE88VdcFM+tKIyQyc48Mnfog0LddfsDKLZIDvCfTAAl3H0M98DczP7b5LqT+IaiSWmWhLY1luvQI+/EsEUU0NUOw==
principals:
- name: agent
  role: agent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE+j89/q8Zo8F2udYYjGolKJopGVqlB2m8hRkAoCHD1pQmu63NGQt8bQDPbdO9amuxFvJbsLlbv+0WyQfIjb6P4g==
- name: harness
  role: harness
  may:
  - verify
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEQJQ8lIC80tLNKStd7vDkGNCJn3VLws1O20fZQfajsAOmmoLIui2v9MaDjVGRdUjrwhEkZeCPkAO5Lx3PW2pjng==
- name: admin
  role: harness
  may:
  - admin
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE384qu/FTEdtHcgjdnC6SqHeKXZRmBfzrOopdxtuwuyM32eVmV+wPTgZgBl4p5a1a2UDj7X20qq3eWAkuQcb5LQ==
