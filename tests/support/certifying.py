"""A person who certifies experience at the command line, from inside the shop."""

from tests.support.shop import DEPLOY, IS_LIVE, PASSING, UNDO
from tests.support.vaults import cli, cli_json

NINE_LINKS = [
    *("working_memory_entry", "assessment", "proposal", "approval", "memory_review"),
    *("memory_promotion", "assertion", "certification_receipt", "snapshot"),
]


class User:
    def __init__(self, vault):
        self.vault = vault

    def run(self, *args):
        return cli(*args, vault=self.vault)

    def json(self, *args):
        return cli_json(*args, vault=self.vault)

    def ok(self, *args):
        done = self.run(*args)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def refused(self, *args):
        done = self.run(*args)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stdout + done.stderr

    def certify(self, node=PASSING, strategy="Round once, after summing"):
        claim = ["--strategy", strategy, "--situation", "release"]
        return self.json("experience", "certify", node, "--subject", "cart.py", *claim)

    def act(self, run=DEPLOY, change="release-7"):
        commands = ["--run", run, "--check", IS_LIVE, "--rollback", UNDO]
        return self.json("experience", "action", change, *commands)["id"]

    def undo(self, receipt):
        return self.json("experience", "rollback", receipt, "--run", UNDO, "--check", IS_LIVE)["id"]

    def candidate(self, receipt, *options, strategy="Deploy in one step", situation="release"):
        claim = ["--strategy", strategy, "--situation", situation]
        return self.json("experience", "candidate", "--evidence", receipt, *claim, *options)["id"]

    def proposed(self, receipt, *options, **claim):
        candidate = self.candidate(receipt, *options, **claim)
        self.ok("experience", "propose", candidate)
        return candidate

    def approve(self, candidate):
        """Return the assertion that comes of it."""
        self.ok("review", "approve", candidate)
        return self.links(candidate)["assertion"]["id"]

    def certified(self, receipt, *options, **claim):
        return self.approve(self.proposed(receipt, *options, **claim))

    def links(self, record):
        return {link["link"]: link for link in self.json("why", record)["links"]}

    def snapshot(self, *options, situation="release"):
        return self.json("experience", "snapshot", "--situation", situation, *options)

    def listed(self, *options, **scope):
        return [entry["id"] for entry in self.snapshot(*options, **scope)["assertions"]]

    def states(self):
        return {each["id"]: each["state"] for each in self.json("experience", "list")}

    def file(self, record):
        return self.vault.path / self.json("experience", "show", record)["path"]
