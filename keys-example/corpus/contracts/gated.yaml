claims: {c: {required: [command]}, d: {required: [approval]}}
gates: {easy: {claims: [c]}}
