"""The pinned pip requirement by which a vault's workflows install this very release."""

import json
from importlib import metadata
from urllib.parse import urlsplit
from urllib.request import url2pathname

import git

from vaultbrain.store.git_config import find_repository


def install_source() -> str:
    """Read where pip got this package (PEP 610). Nothing is returned if it did not say."""
    try:
        origin = json.loads(
            metadata.distribution("vaultbrain").read_text("direct_url.json") or "{}"
        )
    except metadata.PackageNotFoundError:
        return ""
    url = origin.get("url", "")
    if "vcs_info" in origin:
        return f"git+{_without_password(url)}@{origin['vcs_info']['commit_id']}"
    if "dir_info" in origin:
        return _from_checkout(url)
    return _without_password(url)


def _from_checkout(url: str) -> str:
    folder = url2pathname(urlsplit(url).path)
    if not (found := find_repository(folder)) or found[0] != folder:
        return url
    try:
        with git.Repo(folder) as checkout:
            remote = next((remote.url for remote in checkout.remotes), url)
            commit = checkout.head.commit.hexsha
    except (git.GitError, ValueError):
        return url
    if "://" not in remote:
        host, scp_like, path = remote.partition(":")
        remote = f"ssh://{host}/{path}" if scp_like and "@" in host else url
    return f"git+{_without_password(remote)}@{commit}"


def _without_password(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme.startswith("http"):
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return url
