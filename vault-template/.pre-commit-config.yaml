# For those who use the pre-commit framework. `vaultbrain init` and `join` install a hook without it.
repos:
  - repo: local
    hooks:
      - id: vaultbrain-validate
        name: "vaultbrain: hand edits"
        entry: vaultbrain validate --staged --vault .
        language: system
        pass_filenames: false
        always_run: true
