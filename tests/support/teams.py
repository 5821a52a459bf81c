"""A team vault on a bare remote, with as many clones as a test wants."""

from tests.support.vaults import cli, cli_json, git
from vaultbrain import Vault


class Team:
    def __init__(self, folder, projects=("shop",)):
        self.folder, self.remote = folder, folder / "remote.git"
        listed = [part for project in projects for part in ("--project", project)]
        cli_json("init", folder / "curator", "--team", *listed)
        self.curator = Vault.open(folder / "curator")
        git(folder, "init", "--bare", str(self.remote))
        git(self.curator.path, "remote", "add", "origin", str(self.remote))
        git(self.curator.path, "push", "-u", "origin", "HEAD")

    def member(self, name):
        cli_json("join", self.remote, self.folder / name)
        (self.folder / name / ".git/vaultbrain/contributor").write_text(f"c-{name}\n")
        return Vault.open(self.folder / name)

    def curate(self, *members):
        """Sync the members, curate, and bring them up to date."""
        for member in members:
            cli_json("sync", vault=member)
        report = cli_json("heartbeat", "--push", vault=self.curator)
        for member in members:
            cli_json("sync", vault=member)
        return report

    def everything_pushed(self):
        return git(self.remote, "log", "--all", "-p")


def assert_audit_passes(vault):
    done = cli("audit", vault=vault)
    assert done.returncode == 0, done.stdout + done.stderr
