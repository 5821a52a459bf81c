"""A loopback stand-in for GitHub's pull request API, over a real bare repository."""

import json
import re
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

ACCOUNTS = {
    "reviewer": {"id": 11, "login": "reviewer", "type": "User"},
    "outsider": {"id": 12, "login": "outsider", "type": "User"},
    "merge-bot": {"id": 13, "login": "merge-queue[bot]", "type": "Bot"},
}
ROOT = "/repos/owner/vault"
DETAIL_ONLY = ("merged_by", "commits")
LOST_REPLY = "lost reply"


def _git(folder, *arguments):
    identity = ["-c", "user.name=Forge", "-c", "user.email=forge@example.test"]
    command = ["git", "-C", str(folder), *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


class GitHubServer(HTTPServer):
    """`faults` are served first, each `(method, status, headers, message)`."""

    token = "token-for-the-loopback-server"

    def __init__(self, folder, description=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.description = description
        self.bare = folder / "owner" / "vault.git"
        self.bare.mkdir(parents=True)
        _git(self.bare, "init", "--bare", "--initial-branch=main")
        self.api_url = f"http://127.0.0.1:{self.server_port}/api/v3"
        self.requests, self.faults, self.violations = [], [], []
        self.files, self.notes, self.commits, self._pulls = {}, {}, {}, []
        self.rules = []
        self.is_down = self.deletes_branches = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        assert not self.violations

    def url(self, who=None):
        return str(self.bare)

    def await_first_push(self):
        assert _git(self.bare, "branch")

    def pulls(self):
        return self._pulls

    def comments(self, number):
        return self.notes[number]

    def close(self, number):
        self._pulls[number - 1]["state"] = "closed"

    def merge(self, number, who="reviewer", method="merge"):
        pull = self._pulls[number - 1]
        head, base = "origin/" + pull["head"]["ref"], pull["base"]["ref"]
        with tempfile.TemporaryDirectory() as clone:
            _git(clone, "clone", "--branch", base, str(self.bare), ".")
            self.files[number] = _git(clone, "diff", "--name-only", f"HEAD...{head}").splitlines()
            log = _git(clone, "log", "--format=%H,%P,%aI,%s", f"HEAD..{head}").splitlines()
            self.commits[number] = [
                {
                    "sha": sha,
                    "parents": [{"sha": parent} for parent in parents.split()],
                    "commit": {"author": {"date": date}, "message": message},
                }
                for sha, parents, date, message in (line.split(",", 3) for line in log)
            ]
            pull["commits"] = len(log)
            pull["head"]["sha"] = _git(clone, "rev-parse", head)
            if method == "merge":
                _git(clone, "merge", "--no-ff", "-m", f"Merge pull request {number}", head)
            elif method == "squash":
                _git(clone, "merge", "--squash", head)
                _git(clone, "commit", "-m", pull["title"])
            else:
                _git(clone, "cherry-pick", f"HEAD..{head}")
            _git(clone, "push")
            if self.deletes_branches:
                _git(clone, "push", "origin", "--delete", pull["head"]["ref"])
            self.mark_merged(number, who, _git(clone, "rev-parse", "HEAD"))

    def mark_merged(self, number, who, commit):
        merged = {"state": "closed", "merged_at": "2026-07-20T09:00:00Z"}
        self._pulls[number - 1] |= merged | {"merged_by": ACCOUNTS[who], "merge_commit_sha": commit}

    def answer(self, method, path, query, body):
        if (method, path) == ("POST", "/pulls"):
            return self._open(body)
        if path == "/pulls":
            branch = query["head"].removeprefix("owner:")
            return 200, _listed(p for p in self._pulls if p["head"]["ref"] == branch)
        if commit := re.fullmatch(r"/commits/(\w+)/pulls", path):
            return 200, _listed(p for p in self._pulls if p["merge_commit_sha"] == commit[1])
        if path.startswith("/rules/branches/"):
            return 200, self.rules
        _, _, number, *rest = path.split("/")
        number = int(number)
        if rest == ["files"]:
            return 200, [{"filename": name} for name in self.files[number]]
        if rest == ["commits"]:
            return 200, self.commits[number]
        if rest and method == "POST":
            self.notes[number].append(body["body"])
            return 201, body
        if rest:
            return 200, [{"body": note} for note in self.notes[number]]
        self._pulls[number - 1] |= body or {}
        return 200, self._pulls[number - 1]

    def open(self, branch, title):
        """A person's own pull request. Returns its number."""
        return self._open({"head": branch, "base": "main", "title": title, "body": ""})[1]["number"]

    def _open(self, body):
        if any(p["head"]["ref"] == body["head"] and p["state"] == "open" for p in self._pulls):
            return 422, {"message": "Validation Failed"}
        number = len(self._pulls) + 1
        pull = {"number": number, "state": "open", "title": body["title"], "body": body["body"]}
        pull |= {"html_url": f"https://forge.example.test/owner/vault/pull/{number}"}
        pull |= {"head": {"ref": body["head"], "sha": "0" * 40}, "base": {"ref": body["base"]}}
        self._pulls.append(pull | dict.fromkeys(("merged_at", "merged_by", "merge_commit_sha")))
        self.files[number], self.notes[number] = [], []
        return 201, self._pulls[-1]


def _listed(pulls):
    return [{key: pull[key] for key in pull if key not in DETAIL_ONLY} for pull in pulls]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            self._handle(self.server)
        except Exception as error:
            self.server.violations.append(error)

    do_POST = do_PATCH = do_GET

    def _handle(self, server):
        url = urlsplit(self.path)
        path, query = url.path.removeprefix("/api/v3"), dict(parse_qsl(url.query))
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        server.requests.append((self.command, path))
        assert self.headers["X-GitHub-Api-Version"] == "2022-11-28"
        if server.description:
            server.description.check_request(self.command, path, query, body)
        if server.is_down:
            return self._send(503, {"message": "Down"}, {})
        if self.headers["Authorization"] != f"Bearer {server.token}":
            return self._send(401, {"message": f"Bad: {self.headers['Authorization']}"}, {})
        fault = server.faults.pop(0) if self._is_faulty(server) else None
        if fault and fault[1] != LOST_REPLY:
            return self._send(fault[1], {"message": fault[3]}, fault[2])
        status, reply = server.answer(self.command, path.removeprefix(ROOT), query, body)
        headers = {}
        if isinstance(reply, list):
            size, page = int(query["per_page"]), int(query["page"])
            if len(reply) > size * page:
                headers["Link"] = f'<{server.api_url}{path}?page={page + 1}>; rel="next"'
            reply = reply[size * (page - 1) : size * page]
        if server.description:
            reply = server.description.reply(self.command, path, status, reply)
        return None if fault else self._send(status, reply, headers)

    def _is_faulty(self, server):
        return server.faults and server.faults[0][0] == self.command

    def _send(self, status, reply, headers):
        content = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
