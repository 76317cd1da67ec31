"""The scripts that `attest demo` plays."""
