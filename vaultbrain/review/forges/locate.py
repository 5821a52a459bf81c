"""From a vault's remote URL to its forge and the token that may be sent there."""

import os
import re
import shutil
import subprocess
from urllib.parse import urlsplit

import httpx

from vaultbrain.review.forges.base import Forge
from vaultbrain.review.forges.gitea import Gitea
from vaultbrain.review.forges.github import GitHub
from vaultbrain.review.forges.transport import TIMEOUT_SECONDS, ForgeError, Transport

FORGES: dict[str, type[Forge]] = {"github": GitHub, "gitea": Gitea}
API_PATHS = {"github": "/api/v3", "gitea": "/api/v1"}
PROBE_PATHS = {"gitea": "/api/v1/version", "github": "/api/v3/meta"}
SCP_LIKE = re.compile(r"(?:[^@/]+@)?([^:/\\]{2,}):(?!//)(.+)")


def connect(remote_url: str, kind: str = "auto", api_url: str | None = None) -> Forge | None:
    """The forge behind a remote, or None if it has none that is supported."""
    site, repository = split_remote(remote_url)
    api_url = api_url or (site and find_api(site, kind))
    if not api_url or kind == "none":
        return None
    api_url = api_url.rstrip("/")
    if kind == "auto":
        kind = "gitea" if api_url.endswith(API_PATHS["gitea"]) else "github"
    _check_address(api_url)
    forge = FORGES[kind]
    return forge(Transport(api_url, find_token(kind, api_url), forge.headers), repository)


def _check_address(api_url: str) -> None:
    try:
        is_web = urlsplit(api_url).scheme in ("http", "https") and bool(httpx.URL(api_url).host)
    except (ValueError, httpx.InvalidURL):
        is_web = False
    if not is_web:
        raise ForgeError(
            "The forge's API address is not a web address. Set `forge_api_url` in "
            "vaultbrain.yaml to one such as https://HOST/api/v1."
        )


def split_remote(url: str) -> tuple[str | None, str]:
    """The site's web address (None for a folder) without credentials, and `owner/name`."""
    if scp := SCP_LIKE.fullmatch(url):
        url = f"ssh://{scp[1]}/{scp[2]}"
    parts = urlsplit(url)
    folders = parts.path.replace("\\", "/").strip("/").removesuffix(".git").split("/")
    repository = "/".join(folders[-2:])
    if parts.scheme in ("http", "https"):
        host = parts.netloc.rpartition("@")[2].lower()
        return "/".join([f"{parts.scheme}://{host}", *folders[:-2]]), repository
    return (f"https://{parts.hostname}" if parts.hostname else None), repository


def find_api(site: str, kind: str) -> str | None:
    host = urlsplit(site).hostname or ""
    if kind == "none":
        return None
    if host in ("github.com", "www.github.com", "ssh.github.com"):
        return "https://api.github.com"
    if host.endswith(".ghe.com"):
        return f"https://api.{host}"
    job_api = os.environ.get("GITHUB_API_URL", "")
    if urlsplit(job_api).netloc == urlsplit(site).netloc:
        return job_api
    found = _probe(site) if kind == "auto" else kind
    return found and site + API_PATHS[found]


def _probe(site: str) -> str | None:
    """Tell a self-hosted Gitea from GitHub Enterprise. No token is sent."""
    for kind, path in PROBE_PATHS.items():
        try:
            response = httpx.get(site + path, timeout=TIMEOUT_SECONDS)
        except httpx.HTTPError as error:
            raise ForgeError(
                f"Cannot reach {site} ({type(error).__name__}). The next run tries again; "
                "if this remote has no forge, set `forge: none` in vaultbrain.yaml."
            ) from None
        if response.is_server_error or response.status_code == 429:
            raise ForgeError(f"{site} answered {response.status_code}. The next run tries again.")
        is_json = "json" in response.headers.get("content-type", "")
        if is_json and response.status_code in (200, 401, 403):
            return kind
    return None


def find_token(kind: str, api_url: str) -> str:
    """A token meant for this host: one for github.com is never sent to another."""
    host = urlsplit(api_url).netloc
    is_cloud = host == "api.github.com" or host.endswith(".ghe.com")
    names = ["VAULTBRAIN_TOKEN"]
    if kind == "gitea":
        names.append("GITEA_TOKEN")
    elif not is_cloud:
        names += ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]
    if is_cloud or host == urlsplit(os.environ.get("GITHUB_API_URL", "")).netloc:
        names += ["GH_TOKEN", "GITHUB_TOKEN"]
    token = next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")
    if not token and kind == "github":
        token = _token_from_gh(host.removeprefix("api.") if is_cloud else host)
    if not token:
        login = ", or run `gh auth login`" if kind == "github" else ""
        raise ForgeError(f"No token for {host}. Set {' or '.join(names)}{login}.")
    if not re.fullmatch(r"[!-~]+", token):
        raise ForgeError(f"The token for {host} holds a space or an odd character. Copy it again.")
    return token


def _token_from_gh(host: str) -> str:
    if not (gh := shutil.which("gh")):
        return ""
    command = [gh, "auth", "token", "--hostname", host]
    try:
        return subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=True
        ).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""
