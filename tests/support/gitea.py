"""A real Gitea on loopback, and the things that people do on it."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.forge_tools import program

PASSWORD = "only-for-these-tests"
PEOPLE = ("owner", "curator", "reviewer", "outsider", "merge-bot")
CONFIG = """\
WORK_PATH = {work}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {work}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = true
[log]
LEVEL = Warn
"""


def until(attempt, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := attempt()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.25)
    return result


@contextmanager
def running_gitea():
    binary = program("gitea")
    # Gitea refuses root. `nobody` may reach neither pytest's folders nor the checkout,
    # so the server gets a folder of its own with a copy of the program in it.
    with tempfile.TemporaryDirectory(prefix="gitea-", ignore_cleanup_errors=True) as work:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        Path(work, "app.ini").write_text(CONFIG.format(work=work, port=port))
        command = [shutil.copy(binary, work), "--work-path", work, "--config", f"{work}/app.ini"]
        options = {"cwd": work, "env": {"HOME": work, "USER": "git", "PATH": os.defpath}}
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            for path in (work, f"{work}/app.ini"):
                shutil.chown(path, "nobody")
            options |= {"user": "nobody", "group": "nogroup", "extra_groups": []}
        admin = ["admin", "user", "create", "--admin", "--username", "owner"]
        admin += ["--email", "owner@example.test", "--password", PASSWORD]
        for arguments in (["migrate"], [*admin, "--must-change-password=false"]):
            subprocess.run([*command, *arguments], check=True, capture_output=True, **options)
        with Path(work, "server.log").open("wb") as log:
            server = subprocess.Popen([*command, "web"], stdout=log, stderr=log, **options)
        try:
            yield Gitea(f"http://127.0.0.1:{port}", Path(work, "gitea.db"))
        finally:
            server.kill()
            server.wait()


class Gitea:
    def __init__(self, url, database):
        self.url, self.database = url, database
        self.tokens = {}
        self._repositories = 0
        until(self._answers, "Gitea to start")
        for name in PEOPLE:
            if name != "owner":
                self.add_account(name)
            else:
                self.tokens[name] = self.new_token(name, "all")
        # With the scopes that the manual asks for, and no more.
        self.workflow_token = self.new_token("curator", "write:repository", "write:issue")

    def add_account(self, name):
        account = {"username": name, "email": f"{name}@example.test", "password": PASSWORD}
        self.api("POST", "/admin/users", account | {"must_change_password": False})
        self.tokens[name] = self.new_token(name, "all")

    def new_token(self, name, *scopes):
        url, asked = f"{self.url}/api/v1/users/{name}/tokens", {"name": scopes[0], "scopes": scopes}
        return httpx.post(url, json=asked, auth=(name, PASSWORD), timeout=60).json()["sha1"]

    def _answers(self):
        with suppress(httpx.HTTPError):
            return httpx.get(f"{self.url}/api/v1/version").is_success

    def request(self, method, path, body=None, who="owner"):
        headers = {"Authorization": f"token {self.tokens[who]}"}
        url = f"{self.url}/api/v1{path}"
        return httpx.request(method, url, json=body, headers=headers, timeout=60)

    def api(self, method, path, body=None, who="owner"):
        response = self.request(method, path, body, who)
        assert response.is_success, f"{method} {path}: {response.text}"
        return response.json() if response.content else None

    def new_repository(self, private=True):
        self._repositories += 1
        name = f"vault-{self._repositories}"
        self.api("POST", "/user/repos", {"name": name, "private": private})
        for person in PEOPLE[1:]:
            self.api("PUT", f"/repos/owner/{name}/collaborators/{person}", {"permission": "write"})
        return Repository(self, f"owner/{name}")


class Repository:
    def __init__(self, gitea, name):
        self.gitea, self.name = gitea, name
        self.root = f"/repos/{name}"
        self.api_url = f"{gitea.url}/api/v1"
        self.token = gitea.workflow_token

    def url(self, who="curator"):
        site = self.gitea.url.replace("://", f"://{who}:{self.gitea.tokens[who]}@")
        return f"{site}/{self.name}.git"

    def await_first_push(self):
        """Gitea takes a moment to notice that a repository is no longer empty."""
        until(lambda: not self.gitea.api("GET", self.root)["empty"], "the first push")

    def pulls(self):
        found = self.gitea.api("GET", f"{self.root}/pulls?state=all&limit=50")
        return sorted(found, key=lambda pull: pull["number"])

    def comments(self, number):
        return [c["body"] for c in self.gitea.api("GET", f"{self.root}/issues/{number}/comments")]

    def merge(self, number, who="reviewer", method="merge", message="", **options):
        def attempt():
            request = {"Do": method, "delete_branch_after_merge": method == "squash"}
            request |= {"MergeMessageField": message, **options}
            response = self.gitea.request("POST", f"{self.root}/pulls/{number}/merge", request, who)
            # 405 means that Gitea is still checking for conflicts.
            assert response.status_code in (200, 201, 405, 409), response.text
            return response.is_success

        def shows_its_last_push():
            """Gitea updates a pull request in the background, and people merge what they see."""
            path = f"{self.root}/pulls/{number}"
            listed = self.gitea.api("GET", f"{path}/commits?files=false&verification=false")
            return self.gitea.api("GET", path)["head"]["sha"] in [each["sha"] for each in listed]

        def is_in_the_feed():
            """The task that writes it there is also the one that starts workflows."""
            pull = self.gitea.api("GET", f"{self.root}/pulls/{number}")
            base, commit = f"refs/heads/{pull['base']['ref']}", pull["merge_commit_sha"]
            feed = self.gitea.api("GET", f"{self.root}/activities/feeds?limit=50")
            return any(each["ref_name"] == base and commit in each["content"] for each in feed)

        until(shows_its_last_push, "the pull request's commits")
        until(attempt, "the merge")
        if not options.get("merge_when_checks_succeed"):
            until(is_in_the_feed, "Gitea to handle the merge's push")

    def lose_lists(self, number):
        """Leave a merged pull request as Gitea does when its background check meets the merge."""
        path = f"{self.root}/pulls/{number}"
        pull = self.gitea.api("GET", path)
        with closing(sqlite3.connect(self.gitea.database, timeout=60)) as database, database:
            database.execute(
                "UPDATE pull_request SET merge_base = ? WHERE id = ?",
                (pull["head"]["sha"], pull["id"]),
            )
        assert not (
            self.gitea.api("GET", f"{path}/commits") or self.gitea.api("GET", f"{path}/files")
        )

    def open(self, branch, title):
        """A person's own pull request. Returns its number."""
        request = {"head": branch, "base": "main", "title": title}
        return self.gitea.api("POST", f"{self.root}/pulls", request, "outsider")["number"]

    def close(self, number):
        self.gitea.api("PATCH", f"{self.root}/pulls/{number}", {"state": "closed"}, "reviewer")

    def job_token(self):
        """Take a waiting job as a runner would. Return the token that Gitea made for it."""
        service = f"{self.gitea.url}/api/actions/runner.v1.RunnerService"
        token = self.gitea.api("POST", f"{self.root}/actions/runners/registration-token")
        asked = token | {"name": "tests", "labels": ["ubuntu-latest"]}
        runner = httpx.post(f"{service}/Register", json=asked, timeout=60).json()["runner"]
        headers = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}

        def fetch():
            return httpx.post(f"{service}/FetchTask", json={}, headers=headers, timeout=60).json()

        return until(lambda: fetch().get("task"), "a job")["secrets"]["GITHUB_TOKEN"]

    def protect(self, branch):
        rule = {"rule_name": branch, "enable_push": True, "enable_push_whitelist": True}
        rule["push_whitelist_usernames"] = ["curator"]
        self.gitea.api("POST", f"{self.root}/branch_protections", rule)
