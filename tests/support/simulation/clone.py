"""One person's clone, and how that person answers when Git or vaultbrain stops."""

import json
import os
import re
import shlex
import shutil
import signal
from pathlib import Path
from unittest import mock

from tests.support.simulation.obligations import MARK
from tests.support.vaults import cli, cli_json, git
from vaultbrain.store.repo import Repo


class Clone:
    def __init__(self, world, name):
        self.world, self.name = world, name
        self.path = world.folder / name
        self._link = world.folder / f"{name}.git"
        self.uncommitted, self.stashed = [], []  # The marks of those edits.
        self.go_online()
        self.join()

    def join(self):
        shutil.rmtree(self.path, ignore_errors=True)
        cli_json("join", self._link, self.path)
        (self.path / ".git/vaultbrain/contributor").write_text(f"c-{self.name}\n")

    @property
    def online(self):
        return self._link.exists()

    def go_online(self):
        if not self.online:
            self._link.symlink_to(self.world.remote)

    def go_offline(self):
        self._link.unlink(missing_ok=True)

    def git(self, *args, check=True):
        if (lock := self.path / ".git/index.lock").exists():
            assert "any vaultbrain command clears this" in lock.read_text()
            self.run("list")
            self.world.counts["cure: any command clears the lock"] += 1
        return git(self.path, *args, check=check)

    def commit(self, *options):
        """The hook's own check runs in this process, since starting Python is slow."""
        self.git("add", "-A")
        checked = cli("validate", "--staged", vault=self.path)
        if checked.returncode == 0:
            self.git("commit", "--no-verify", *options)
            self.uncommitted = []
        return checked

    def commit_edits(self, *options):
        if self.uncommitted:
            checked = self.commit("--allow-empty", *options or ("-m", "Edit by hand"))
            assert checked.returncode == 0, checked.stdout + checked.stderr

    def run(self, *args):
        """Return a command's JSON, or None if it needed the network. It follows any cure."""
        done = cli(*args, "--json", vault=self.path)
        if done.returncode and not self.online and "git fetch failed" in done.stderr:
            return None
        if done.returncode:
            cures = re.findall(r"`vaultbrain ([^`]+)`", done.stderr)
            assert len(cures) == 2 and "edited both" in done.stderr, done.stdout + done.stderr
            self._note_clashes(done.stderr)
            cured = cli(*shlex.split(self.world.chance.choice(cures)))
            assert cured.returncode == 0, cured.stderr
            self._note_clashes(cured.stderr)
            self.world.counts["cure: sync --keep"] += 1
            done = cli(*args, "--json", vault=self.path)
            assert done.returncode == 0, f"after its cure: {done.stderr}"
        answer = json.loads(done.stdout)
        if isinstance(answer, dict):
            assert not answer.get("set_aside"), answer["set_aside"]
            self._note_clashes("\n".join(answer.get("warnings", ())))
            self.world.counts["edits that waited"] += bool(answer.get("waiting_edits"))
        return answer

    def run_and_get_killed(self, *args):
        """SIGKILL comes before some call of Git or some rename, unless the command ends first."""
        calls = iter(range(self.world.chance.randrange(70)))
        said = self.world.folder / "said"
        said.write_text("")

        def fatal(function):
            def call(*arguments, **options):
                if next(calls, None) is None:
                    os.kill(os.getpid(), signal.SIGKILL)
                return function(*arguments, **options)

            return call

        head = self.git("rev-parse", "HEAD")
        if not (child := os.fork()):
            try:
                with (
                    mock.patch.object(Repo, "run", fatal(Repo.run)),
                    mock.patch("os.replace", fatal(os.replace)),
                ):
                    said.write_text(cli(*args, vault=self.path).stderr)
                os._exit(0)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        self.world.counts["kills that hit"] += status != 0
        self._note_clashes(said.read_text())
        if status and self.uncommitted and git(self.path, "rev-parse", "HEAD") != head:
            # It died before it could warn that an uncommitted edit stands over another's.
            self._note_clashes(git(self.path, "diff", "--name-only", head), "")

    def _note_clashes(self, said, cue="edited both|stands in place"):
        for kept in re.findall(r"a rule that the remote lacks: see (.*\.md)", said):
            self.world.owed.set_aside.update(MARK.findall(Path(kept).read_text("utf-8")))
        for line in (line for line in said.splitlines() if re.search(cue, line)):
            self.world.owed.clashes.update(re.findall(r"[\w-]+\.(?:md|yaml)", line))
