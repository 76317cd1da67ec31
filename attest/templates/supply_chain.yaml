# What a vendor's artifact must come with. Name it: attest check --subject ARTIFACT
# First trust the builder, with one of:
#   attest trust add builder --role independent --key builder.pub
#   attest trust add builder --role independent --identity WORKFLOW_URL --issuer ISSUER_URL
version: 1
task_type: supply_chain
claims:
  provenance:
    says: A builder that we trust built it from the expected repository
    required:
      - type: provenance
        collect: {attestation: provenance.intoto.jsonl}
        signers: [builder]
        min_source: independent
        expect: facts.repository == "https://CHANGE-ME"
  # An unsigned SBOM or scan is only the vendor's word, hence `self_report`. For signed ones, collect them with
  # `attestation`. For your own, run the tool: {run: {command: ..., report: ...}}. Then drop `min_source`.
  contents:
    says: It holds no banned package or licence
    min_source: self_report
    required:
      - type: sbom
        collect: {sbom: sbom.json}
        expect: >-
          !("event-stream@3.3.6" in facts.packages)
          && !facts.license_text.matches("agpl|affero")
  scanned:
    says: A complete scan found no error
    min_source: self_report
    required:
      - type: scan_result
        collect: {report: scan.sarif}
