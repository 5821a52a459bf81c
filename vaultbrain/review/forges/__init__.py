"""The forges that hold pull requests: GitHub, GitHub Enterprise and Gitea."""
