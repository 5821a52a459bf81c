"""A folder's Git configuration as Git itself resolves it, and the files that it came from."""

import os
import subprocess

from vaultbrain.store.git_config import read_config

_SECONDS = 3


class GitSettings:
    def __init__(self, folder: str, common_dir: str) -> None:
        self._folder = folder
        config_home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        usual = (
            os.environ.get("GIT_CONFIG_GLOBAL") or "~/.gitconfig",
            os.environ.get("GIT_CONFIG_SYSTEM") or "/etc/gitconfig",
            f"{config_home}/git/config",
            *([os.path.join(common_dir, "config")] if common_dir else ()),
        )
        # Those that do not exist yet are here too, since making one changes the answer.
        self.files = set(map(os.path.expanduser, usual))
        self.pairs: list[tuple[str, str]] = []
        fields = self.git("config", "--list", "--show-origin", "-z").split("\0")
        for origin, entry in zip(fields[::2], fields[1::2], strict=False):
            key, has_value, value = entry.partition("\n")
            self.pairs.append((key, value if has_value else "true"))
            self._watch(origin, key, value)
        # Git may be missing, or refuse a repository that another user owns.
        listed = {key for key, _ in self.pairs}
        own = read_config(common_dir) if common_dir else {}
        self.pairs += [pair for pair in own.items() if pair[0] not in listed]

    def last(self, key: str) -> str | None:
        return dict(self.pairs).get(key)

    def remotes(self) -> list[str]:
        """The URL that each remote fetches from, as written, with `origin` first."""
        urls: dict[str, str] = {}
        for key, url in self.pairs:
            if key.startswith("remote.") and key.endswith(".url") and url:
                urls.setdefault(key, url)
        return [urls[key] for key in sorted(urls, key=lambda key: key != "remote.origin.url")]

    def rewrites(self) -> list[tuple[str, str]]:
        """Each `insteadOf`: how a URL starts as written, and what Git puts there."""
        named = ((key, start) for key, start in self.pairs if key.endswith(".insteadof"))
        return [(start, key[len("url.") : -len(".insteadof")]) for key, start in named]

    def git(self, *arguments: str) -> str:
        # Not through GitPython: its import alone would take a hook's whole time.
        env = {k: v for k, v in os.environ.items() if k[:4] != "GIT_" or k[:11] == "GIT_CONFIG_"}
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self._folder,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return ""
        return os.fsdecode(done.stdout)

    def _watch(self, origin: str, key: str, value: str) -> None:
        source = self._folder
        if origin.startswith("file:"):
            self.files.add(source := os.path.join(self._folder, origin.removeprefix("file:")))
        if key.startswith(("include.", "includeif.")) and key.endswith(".path"):
            self.files.add(os.path.join(os.path.dirname(source), os.path.expanduser(value)))
        if key.startswith("includeif.onbranch:") or key == "extensions.worktreeconfig":
            name = "HEAD" if key.startswith("includeif.") else "config.worktree"
            if path := self.git("rev-parse", "--git-path", name).strip():
                self.files.add(os.path.join(self._folder, path))
