claims: {c: {required: [{type: approval, signers: [security, sre], threshold: 2}]}}
