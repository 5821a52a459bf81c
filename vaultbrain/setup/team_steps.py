"""The steps between `init --team` and a working team vault."""


def steps(remote_url: str | None, branch: str = "main") -> list[str]:
    url = remote_url or "URL"
    add_remote = "" if remote_url else "git remote add origin URL && "
    return [
        "In vaultbrain.yaml, list the team's projects and, under `approvers`, the accounts whose "
        "merge counts as approval. Commit it.",
        f"Push to a new private repository: {add_remote}git push -u origin {branch}",
        'On GitHub, turn on "Allow GitHub Actions to create and approve pull requests" under '
        "Settings > Actions > General. On Gitea, turn on Actions and give it a runner. On any "
        "other host there are no pull requests: set `local_approval: true`, schedule `vaultbrain "
        "heartbeat --push`, and approve with `vaultbrain review approve`.",
        f"Only if {branch} is protected: add the secret VAULTBRAIN_DEPLOY_KEY or "
        "VAULTBRAIN_TOKEN, and let it push there (see docs/team.md).",
        f"Each teammate runs: vaultbrain join {url}",
    ]
