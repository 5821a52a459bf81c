"""What GitHub and Gitea agree on: how their API is spoken to, and what review asks of it."""

import os
import re
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any, ClassVar, NoReturn
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
import truststore

from vaultbrain.records import clock
from vaultbrain.review.forges import Account, Commit, ForgeError, Merge, PullRequest, ReviewComment

WRITERS = ("write", "admin", "owner")
_TIMEOUT_SECONDS = 20.0
_ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 60.0
_PULL_ADDRESS = re.compile(r"/pulls?/(\d+)(?:/files)?(?:#[\w-]+)?$")
_WRONG_API = "Check `forge` and `forge_api_url` in vaultbrain.yaml."
_NOTHING_LOST = "Nothing is lost: the next run tries again."
_CURES = {  # By what a refusal's status and message begin with or hold. The first that fits counts.
    "not permitted to create or approve pull requests": (
        'Turn on "Allow GitHub Actions to create and approve pull requests" under '
        "Settings > Actions > General."
    ),
    "Can't read pulls|must be a collaborator": (
        "On Gitea a workflow's own token cannot open pull requests. Under Settings > Actions > "
        "Secrets, add VAULTBRAIN_TOKEN: the token of a collaborator who may write here, with the "
        "scopes write:repository and write:issue."
    ),
    "^30": "The forge has moved; put its new address in the remote, or in `forge_api_url`.",
    "^401": "The token is wrong or has expired; put a valid one in VAULTBRAIN_TOKEN.",
    "^403": "The token needs write access to this repository's contents and pull requests.",
    "^404": "Check that the remote names the right repository and that the token can see it.",
    "^410": "The forge no longer serves this part or version of its API; upgrade vaultbrain.",
}


class Fields(dict[str, Any]):
    """A JSON object from a forge. A missing field is the forge's fault, and no bug of ours."""

    def __missing__(self, name: str) -> NoReturn:
        raise ForgeError(f"The forge's answer has no `{name}`. {_WRONG_API}")


class Transport:
    """HTTP for one repository: retries, rate limits and moves. No message holds the token.

    A path is within the repository, as `pulls/1` is, unless it starts with a slash.
    """

    def __init__(self, url: str, token: str, repository: str, headers: Mapping[str, str]) -> None:
        ours = {"Authorization": f"Bearer {token}", "User-Agent": "vaultbrain"}
        self.client = client_for(url, {**ours, **headers})
        self.repository = repository
        self._token = token

    def close(self) -> None:
        self.client.close()

    def call(self, method: str, path: str, body: object = None) -> Fields:
        return Fields(_decoded(self.send(method, path, body), Fields))

    def page(self, path: str, **params: str | int) -> tuple[list[Fields], bool]:
        """A list, and whether the forge says that it goes on."""
        response = self.send("GET", path, None, params)
        return _decoded(response, list), "next" in response.links

    def send(self, method: str, path: str, body: object, params: Any = None) -> httpx.Response:
        # A POST that may have arrived is never repeated here: its caller looks before it retries.
        is_repeatable = method != "POST"
        for attempt in range(1, _ATTEMPTS + 1):
            wait, status = _backoff(attempt) if is_repeatable else None, None
            try:
                response = self._request(method, path, body, params)
            except httpx.HTTPError as error:
                fault = unreachable(self.client.base_url, error)
            else:
                if response.is_success:
                    return response
                fault, status = _refusal(response), response.status_code
                if not response.is_server_error:
                    wait = _rate_limit_wait(response)
            if wait is None or wait > _LONGEST_WAIT_SECONDS or attempt == _ATTEMPTS:
                break
            time.sleep(wait)
        raise ForgeError(fault.replace(self._token, "[token]"), status)

    def _request(self, method: str, path: str, body: object, params: Any) -> httpx.Response:
        """Ask a repository that has moved by its new name: a followed POST turns into a GET."""

        def ask() -> httpx.Response:
            whole = path if path.startswith("/") else f"/repos/{quote(self.repository)}/{path}"
            return self.client.request(method, whole, json=body, params=params)

        if (response := ask()).is_redirect:
            # httpx drops the token if this leads to another host.
            moved = self.client.get(f"/repos/{quote(self.repository)}", follow_redirects=True)
            if moved.is_success:
                self.repository = _decoded(moved, Fields)["full_name"]
                return ask()
        return response


class Forge(ABC):
    """What each forge supplies is declared first; `known.FORGES` lists the forges."""

    api_path: ClassVar[str]  # Where the API is on a server of one's own.
    probe_path: ClassVar[str]  # Under the API, a page of JSON by which this forge is recognised.
    login_hint: ClassVar[str] = ""
    merges_by_fast_forward: ClassVar[bool]
    headers: ClassVar[Mapping[str, str]]
    page_size: ClassVar[Mapping[str, int]]

    def __init__(self, api_url: str, token: str, repository: str) -> None:
        self.transport = Transport(api_url, token, repository, self.headers)
        self._merges: dict[int, Merge] = {}  # An audit asks about a merge for each of its lines.

    @staticmethod
    def hosted_api(host: str) -> str | None:
        """The API's address, if `host` belongs to the forge's own hosted service."""
        return None

    @classmethod
    @abstractmethod
    def token_variables(cls, api_host: str) -> list[str]:
        """The environment variables that hold a token meant for this host."""

    @classmethod
    def stored_token(cls, api_host: str) -> str:
        """The token that the forge's own command-line tool keeps."""
        return ""

    @abstractmethod
    def _pulls_of_branch(self, branch: str, base: str) -> list[Fields]: ...

    @abstractmethod
    def _pulls_of_commit(self, commit: str) -> list[Fields]: ...

    @abstractmethod
    def _review_comments(self) -> Iterator[Fields]: ...

    @abstractmethod
    def _is_bot(self, user: Fields) -> bool: ...

    def base_before(self, merge: Merge) -> str | None:
        """Where the base branch stood before a merge, if the forge has a record of that."""
        return None

    def obstacles(self, base: str) -> list[str]:
        """The branch's rules that may keep a curator's commit from being merged."""
        return []

    def find(self, branch: str, base: str) -> PullRequest | None:
        """A branch's pull request. Of several, a merged one counts first, then an open one."""
        pulls = map(_pull, self._pulls_of_branch(branch, base))
        return max(pulls, key=lambda p: (p.is_merged, p.is_open, p.number), default=None)

    def merged_with(self, commit: str) -> PullRequest | None:
        return next((p for p in map(_pull, self._pulls_of_commit(commit)) if p.is_merged), None)

    def pull(self, number: int) -> PullRequest | None:
        return next(map(_pull, self._one_or_none(f"pulls/{number}")), None)

    def commits(self, number: int) -> Iterator[Commit]:
        for data in self._pages(f"pulls/{number}/commits"):
            author, message = data["commit"]["author"] or Fields(), data["commit"]["message"]
            authored = int(clock.parse(author["date"]).timestamp())
            parents = [parent["sha"] for parent in data["parents"]]
            yield Commit(data["sha"], authored, message.split("\n")[0].strip(), parents)

    def merge(self, number: int) -> Merge | None:
        found = [] if number in self._merges else self._one_or_none(f"pulls/{number}")
        if found and (data := found[0])["merged_at"]:
            merger = self._account(data["merged_by"])
            is_fast_forward = data["merge_commit_sha"] == data["head"]["sha"]
            self._merges[number] = Merge(
                pull=_pull(data),
                # "Ghost" stands in for a deleted account.
                merger=merger if merger and merger.login.lower() != "ghost" else None,
                at=data["merged_at"],
                commit=data["merge_commit_sha"] or "",
                base=data["base"]["ref"],
                files=tuple(file["filename"] for file in self._pages(f"pulls/{number}/files")),
                is_fast_forward=is_fast_forward,
                was_pushed=is_fast_forward and not self.merges_by_fast_forward,
                has_one_commit=data.get("commits") == 1,
            )
        return self._merges.get(number)

    def open(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        """Open a pull request. If the answer is lost, look for it rather than ask twice."""
        request = {"head": branch, "base": base, "title": title, "body": body}
        try:
            return _pull(self.transport.call("POST", "pulls", request))
        except ForgeError as error:
            if error.status not in (401, 403, 429) and (pull := self.find(branch, base)):
                return pull
            raise

    def edit(self, number: int, **fields: str) -> None:
        """Change a pull request's `title`, `body` or `state`."""
        self.transport.send("PATCH", f"pulls/{number}", fields)

    def comments(self, number: int) -> list[str]:
        return [each.get("body") or "" for each in self._pages(f"issues/{number}/comments")]

    def comment_once(self, number: int, body: str) -> None:
        if body.strip() not in map(str.strip, self.comments(number)):
            self.transport.send("POST", f"issues/{number}/comments", {"body": body})

    def review_comments(self) -> Iterator[ReviewComment]:
        """The latest ones, from anybody. Comments on issues and unsent reviews are left out."""
        for data in self._review_comments():
            pull = _PULL_ADDRESS.search(data["html_url"])
            if pull and data.get("body") and data.get("state") != "PENDING":
                yield ReviewComment(
                    pull=int(pull[1]),
                    url=data["html_url"],
                    author=self._account(data["user"]),
                    at=data.get("created_at") or data.get("submitted_at") or "",
                    body=data["body"],
                    path=data.get("path") or "",
                    diff=data.get("diff_hunk") or "",
                )

    def can_write(self, account: Account) -> bool:
        found = self._one_or_none(f"collaborators/{quote(account.login)}/permission")
        return any(each["permission"] in WRITERS for each in found)

    def _account(self, user: Fields | None) -> Account | None:
        return Account(user["id"], user["login"], self._is_bot(user)) if user else None

    def _one_or_none(self, path: str) -> list[Fields]:
        try:
            return [self.transport.call("GET", path)]
        except ForgeError as error:
            if error.status != 404:
                raise
        # A token that cannot see the repository gets 404 too, and that must decide nothing.
        self.transport.page("pulls", page=1, **self.page_size)
        return []

    def _pages(self, path: str, *, until_empty: bool = False, **params: str) -> Iterator[Fields]:
        """Pages are asked for by number: a Link header may name a host that must get no token."""
        for page in count(1):
            items, goes_on = self.transport.page(path, page=page, **self.page_size, **params)
            yield from items
            if not (items and (goes_on or until_empty)):
                return


def client_for(url: str, headers: Mapping[str, str] | None = None) -> httpx.Client:
    """It trusts the system's certificates, as Git does.

    The proxy is chosen here, since httpx fails on settings that are meant for other hosts.
    """
    parts, proxies = urlsplit(url), getproxies()
    proxy = None if proxy_bypass(parts.netloc) else proxies.get(parts.scheme) or proxies.get("all")
    trust = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if parts.scheme == "https" and (bundle := os.environ.get("SSL_CERT_FILE")):
            trust.load_verify_locations(bundle)
        return httpx.Client(
            base_url=url,
            headers=headers,
            timeout=_TIMEOUT_SECONDS,
            verify=trust,
            proxy=f"http://{proxy}" if proxy and "://" not in proxy else proxy,
            trust_env=False,
        )
    except OSError as error:
        raise ForgeError(f"SSL_CERT_FILE names no file of certificates ({error}).") from None
    except (ValueError, httpx.InvalidURL):  # Their messages may hold the proxy's password.
        raise ForgeError(
            f"The proxy in {parts.scheme.upper()}_PROXY or ALL_PROXY is not an http, https or "
            f"socks5 address. Mend it, or add {parts.hostname} to NO_PROXY."
        ) from None


def unreachable(url: object, error: httpx.HTTPError) -> str:
    cure = _NOTHING_LOST
    if "certificate" in str(error).lower():
        cure = "Add its certificate authority to the system's, or name its file in SSL_CERT_FILE."
    return f"Cannot reach {url} ({type(error).__name__}: {error}). {cure}"


def _pull(data: Fields) -> PullRequest:
    is_open, is_merged = data["state"] == "open", bool(data["merged_at"])
    body = (data["body"] or "").replace("\r\n", "\n")
    return PullRequest(data["number"], data["html_url"], is_open, is_merged, data["title"], body)


def _decoded(response: httpx.Response, shape: type) -> Any:
    try:
        found = response.json(object_hook=Fields) or shape()  # Gitea's empty list may be null.
    except ValueError:
        found = None
    if not isinstance(found, shape):
        raise ForgeError(f"{response.url.host} did not answer as a forge's API. {_WRONG_API}")
    return found


def _backoff(attempt: int) -> float:
    return float(2**attempt) / 4


def _rate_limit_wait(response: httpx.Response) -> float | None:
    """Seconds to wait if the request was turned away, unprocessed, by a rate limit."""
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(1.0, float(reset) - time.time())
    # GitHub's secondary limit may come as a 403 with no header; it then asks for a minute's wait.
    is_limit = response.status_code == 429 or "rate limit" in response.text.lower()
    return _LONGEST_WAIT_SECONDS if is_limit else None


def _refusal(response: httpx.Response) -> str:
    try:
        said = f"{response.status_code} ({response.json()['message']})"
    except (ValueError, KeyError, TypeError):
        said = f"{response.status_code} ({response.reason_phrase})"
    cure = next((cure for sign, cure in _CURES.items() if re.search(sign, said)), _NOTHING_LOST)
    if (wait := _rate_limit_wait(response)) is not None:
        cure = f"The rate limit is used up; run again in {wait:.0f} seconds."
    return f"The forge answered {said} to {response.request.method} {response.url.path}. {cure}"
