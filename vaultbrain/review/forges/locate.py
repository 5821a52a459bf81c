"""From a remote's URL to its forge, and to the token that may be sent there."""

import os
import re
from urllib.parse import urlsplit

import httpx

from vaultbrain.errors import VaultError
from vaultbrain.review.forges import ForgeError, NoToken, split_remote
from vaultbrain.review.forges.base import Forge, client_for, unreachable
from vaultbrain.review.forges.gitea import Gitea
from vaultbrain.review.forges.github import GitHub

# In the order in which an unknown host is asked what it is.
FORGES: dict[str, type[Forge]] = {"gitea": Gitea, "github": GitHub}


def connect(remote_url: str, kind: str = "auto", api_url: str | None = None) -> Forge | None:
    """The forge behind a remote, or None if it has none that is supported."""
    if kind not in (*FORGES, "auto", "none"):
        raise VaultError(f"{kind!r} is not a known forge; the forges are {', '.join(FORGES)}")
    site, repository = split_remote(remote_url)
    job_api = os.environ.get("GITHUB_API_URL", "")
    # An SSH address says nothing of the web server's port or folder.
    is_ssh = not remote_url.startswith("http")
    if site and is_ssh and urlsplit(job_api).hostname == urlsplit(site).hostname:
        api_url = api_url or job_api
    api_url = api_url or (site and find_api(site, kind))
    if not api_url or kind == "none":
        return None
    if not _is_web_address(api_url := api_url.rstrip("/")):
        raise ForgeError(
            "The forge's API address is not a web address. Set `forge_api_url` in "
            "vaultbrain.yaml to one such as https://HOST/api/v1."
        )
    kind = _kind_at(api_url) if kind == "auto" else kind
    return FORGES[kind](api_url, find_token(kind, api_url), repository)


def find_api(site: str, kind: str) -> str | None:
    if kind == "none":
        return None
    for forge in FORGES.values():
        if hosted := forge.hosted_api(urlsplit(site).hostname or ""):
            return hosted
    job_api = os.environ.get("GITHUB_API_URL", "")
    if urlsplit(job_api).netloc == urlsplit(site).netloc:
        return job_api
    found = _probe(site) if kind == "auto" else kind
    return found and site + FORGES[found].api_path


def find_token(kind: str, api_url: str) -> str:
    """A token meant for this host: one for github.com is never sent to another."""
    host, forge = urlsplit(api_url).netloc, FORGES[kind]
    names = ["VAULTBRAIN_TOKEN", *forge.token_variables(host)]
    if host == urlsplit(os.environ.get("GITHUB_API_URL", "")).netloc:
        names += [name for name in ("GH_TOKEN", "GITHUB_TOKEN") if name not in names]
    token = next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")
    if not (token := token or forge.stored_token(host)):
        raise NoToken(f"No token for {host}. Set {' or '.join(names)}{forge.login_hint}.")
    if not re.fullmatch(r"[!-~]+", token):
        raise ForgeError(f"The token for {host} holds a space or an odd character. Copy it again.")
    return token


def _is_web_address(url: str) -> bool:
    try:
        return urlsplit(url).scheme in ("http", "https") and bool(httpx.URL(url).host)
    except (ValueError, httpx.InvalidURL):
        return False


def _kind_at(api_url: str) -> str:
    for kind, forge in FORGES.items():
        if api_url.endswith(forge.api_path):
            return kind
    if not re.search(r"/api/v\d+$", api_url):
        return "github"  # The only one whose API has no fixed path, as behind a proxy.
    raise ForgeError(
        f"Cannot tell which forge is at {urlsplit(api_url).hostname}. Beside `forge_api_url` in "
        f"vaultbrain.yaml, set `forge` to {' or '.join(FORGES)}."
    )


def _probe(site: str) -> str | None:
    """Tell a self-hosted Gitea from GitHub Enterprise. No token is sent."""
    for kind, forge in FORGES.items():
        try:
            with client_for(site) as client:
                response = client.get(forge.api_path + forge.probe_path)
        except httpx.HTTPError as error:
            raise ForgeError(
                f"{unreachable(site, error)} In vaultbrain.yaml, set `forge_api_url` if the API is "
                "elsewhere, or `forge: none` if this remote has no forge."
            ) from None
        if response.is_server_error or response.status_code == 429:
            raise ForgeError(f"{site} answered {response.status_code}. The next run tries again.")
        is_json = "json" in response.headers.get("content-type", "")
        if is_json and response.status_code in (200, 401, 403):
            return kind
    return None
