"""What a prompt or a shell command says: rules, complaints and test runs."""
