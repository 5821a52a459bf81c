- id: vaultbrain-validate
  name: "vaultbrain: hand edits"
  description: Checks a vault's staged content, and changes nothing.
  entry: vaultbrain validate --staged --vault .
  language: python
  pass_filenames: false
  # Deleting a seed or a ledger segment names no file to the framework.
  always_run: true
- id: vaultbrain-instincts
  name: "vaultbrain: project rules"
  description: Checks a project's .agents/instincts.yaml.
  entry: vaultbrain check-instincts
  language: python
  files: '(^|/)\.agents/instincts\.ya?ml$'
