# Every sentence of an answer needs a quote from a source:
#   attest claims answer.md
#   attest collect span policy.pdf --quote "..." --subject answer.md --claim s1
#   attest check --subject answer.md
version: 1
task_type: cited_answer
each:
  required:
    - type: document_span
      numbers_match: true
      # Without a judge, only whoever logs a span says that it supports the sentence. For one, run
      # `attest key generate judge --role independent`, and name a command or an endpoint:
      # judge: {principal: judge, min: 0.8, url: "http://127.0.0.1:11434/v1", model: MODEL}
