version: 1
logs:
- origin: log.example
  checkpoint_key: log.example+b27fab9a+AfPktUFbxibPRRcX1Ues/rN8H0U7QOGwFJt8M1KA4UaZ
  seal_key: MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEttW1QRdM4MEgRG984xieeNcp6QCQcpKkxxWSJ3klljqB848/e3RDSEcnDTRDIYMBLwDRb7Hr8VHAtDEUNdxHRw==
principals:
- name: agent
  role: agent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEEKt22rKuzli2/CymoY6AZEjhfgDN/GnrHCNUDxiAEJxb411ryq+FgnDnBN62Y39C/O+tobKCru+GO1iZEH7Z3w==
- name: harness
  role: harness
  may:
  - verify
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEB4jvBJUHzBoUTXEJ1/FWWDt8izOd7H+tjq9J2vX1H7kSxTY8vitLrUN6bggPPIsXn2vLK6WW64DLNmpt0ShPlg==
- name: admin
  role: harness
  may:
  - admin
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEnFRhDaeuxbjKZf8XktkNzzREOwFBk6AkO5VXsMsfqZ1Bp3MCEvF6REfbwknD88G6miCAUtBgO817UIBp8vWSzg==
- name: second-admin
  role: harness
  may:
  - admin
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE6A4PZzREv/ffBbx1rMX5vliieG8vr0pSoxpRKureCuBuFHUft1/RNeqU9cWFg+3RmKVvChqRuF9S3EWpWLb1pA==
- name: ci
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE//YlfsI8NnTB6n5z5pHxALiSUvcSZS6lmsyg8j8ki4jwTBUci81+PIa1qCtZXQvS/VXEXaSG4G3Q2Yxjn59FWw==
- name: security
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAExwexxs1V0LQCFlgbmTpOSfn0XgfQaIcXZVekZgczCJ4th8wLaftUBMQzzQJcMlWu7fq4Rzen780li+OYolCg6A==
- name: sre
  role: independent
  keys:
  - MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEnM1nDHYAoNUR4AJSdEjiakdlHnJHZi67gw9EI+ONAlInER/UCBSMwfBAanzG09AR7Hdn+8biNPBB6oHAZOvrmQ==
