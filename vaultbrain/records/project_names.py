"""One name for a project, however its remote URL is spelled."""


def normalise_project(name: str) -> str:
    """Turn a remote URL into ``host/owner/repository``; a plain name stays as it is.

    Credentials, scheme and port are dropped, since SSH and HTTPS clones differ in them.
    """
    name = name.strip()
    location = _host_and_path(name)
    if location is None:
        return name
    host, path = location
    parts = [part for part in path.lower().split("/") if part.strip()]
    host, parts = _canonical(host.lower(), parts)
    joined = "/".join([host, *parts])
    while joined != (shorter := joined.removesuffix(".git").rstrip("/").rstrip()):
        joined = shorter
    return joined


def _host_and_path(name: str) -> tuple[str, str] | None:
    scheme, is_url, rest = name.partition("://")
    if is_url:
        if scheme.lower() == "file":
            return None
        # A password may hold a slash, so the credentials end at the last "@".
        authority, _, path = rest.rpartition("@")[2].partition("/")
        return authority.rsplit(":", 1)[0], path.partition("?")[0].partition("#")[0]
    authority, colon, path = name.partition(":")
    if colon and "/" not in authority and ("@" in authority or _is_host(authority)):
        return authority.rpartition("@")[2], path
    host, slash, path = name.partition("/")
    return (host, path) if slash and _is_host(host) else None


def _is_host(text: str) -> bool:
    labels = text.split(".")
    return len(labels) > 1 and all(label.replace("-", "").isalnum() for label in labels)


def _canonical(host: str, parts: list[str]) -> tuple[str, list[str]]:
    """Undo the ways in which the large forges spell one repository differently."""
    if host == "ssh.dev.azure.com":
        return "dev.azure.com", parts[1:]
    if host == "dev.azure.com":
        return host, [part for part in parts if part != "_git"]
    prefix, _, forge = host.partition(".")
    if prefix in ("www", "ssh", "altssh") and forge in (
        "github.com",
        "gitlab.com",
        "bitbucket.org",
    ):
        return forge, parts
    return host, parts
