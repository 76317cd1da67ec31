version: 1
logs:
- origin: log.example
  checkpoint_key: log.example+92a97436+AQU3yKq4z7qqP6AAr7f+PcGht0L0TsdSQIMT8f5saedt
  seal_key: MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEbS+UGwTGQrylhMTqlqQ0Ycku0k95CPrFORxmhgW4QM2Ow0RrAfm8ZPdNRkLyRe/hke8Ojrd+sV/JZ9vXDMMJXw==
principals:
- name: agent
  role: agent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE6wVbpnZcdVO3OP1fo7sksHD7MU/MSPSJY8NfRb0m0WAZ1Yr3g5IAGBNKk1jHjPjFYi0h4en3YYd1bDewrLtWvg==
- name: harness
  role: harness
  may:
  - verify
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEao5O5QF/VClTVV60RE2viumWiL/pNhxBdlNKntDyCskktNRCveduCTr9mx9WAOABDqLpqWWoDr/tOZcfvZO86w==
- name: admin
  role: harness
  may:
  - admin
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAExpDXyb8YEzq4y0sN4YrB3RZZmKf6dbe6BvBvV7R5rNIWS0GcNTCVITcqb1UpytdW+H94mz29CQGgAXUSs1gpIw==
- name: second-admin
  role: harness
  may:
  - admin
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEqQWQ8FoIzYy7f48HRB9kr/dEuGS8MNDGZACRnAoe0MiRhF6Ssg6mwFLfszsRTJlq/E983tX74BrVX5FROz8G2g==
- name: ci
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEuqYNgsFASi+jecz2I2zs21TnVQ/9Cu4b+v0A+ZI+df/ydbNhZgpeNSTtAP7MesZxVx11dLesLe6L5KmaI7TgqA==
- name: security
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEXznPf//qcgYk6nQBMspbQ0mT1iTWD4Z82qAoF2f0RUsIaPmyzR/XgBPgTE3cxJaCeFtesIP5WrM1SM4Qpqt1mw==
- name: sre
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE1Ov/Y8zDU12sFhd9PmiIIhQ19iqkU4HIbxEHvnybXMG5eeeZ9Dgvpi0Xm4JnpvCzQ5RBctFXSAKxXZ8Qu1LO7A==
