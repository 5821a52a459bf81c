"""The workflows of a team vault, and where they install vaultbrain from."""

import json
import re
from pathlib import Path

from vaultbrain.errors import VaultError
from vaultbrain.records.resources import resource_dir
from vaultbrain.setup.install_source import install_source
from vaultbrain.store.tree import Draft

FOLDER = ".github/workflows"
_WHEELS = ".github/wheels"
_SOURCE = re.compile(rb"(?m)^( +SOURCE: )[^\r\n]*")
_CURE = (
    "To keep a copy in the vault, which needs no access, run `pip wheel --no-deps SOURCE` and "
    "then `vaultbrain init --team --install-source vaultbrain-….whl` there."
)


def lay_down(draft: Draft, given: str) -> tuple[str, list[str]]:
    """Add those that are missing, and point all at a `given` source. Return it, and warnings."""
    templates = sorted(Path(resource_dir("vault-template"), FOLDER).iterdir())
    present = {each.name: draft.read(f"{FOLDER}/{each.name}") for each in templates}
    if all(present.values()) and not given:
        return "", []
    is_wheel = given.endswith(".whl") and "://" not in given
    source = _kept_in_the_vault(draft, given) if is_wheel else given or install_source()
    quoted, branch = json.dumps(source).encode(), draft.base.repo.branch().encode()
    for template in templates:
        if given or not present[template.name]:
            text = present[template.name] or template.read_bytes().replace(b"{{branch}}", branch)
            draft.write(f"{FOLDER}/{template.name}", _SOURCE.sub(lambda m: m[1] + quoted, text))
    return source, _warnings(source)


def _kept_in_the_vault(draft: Draft, wheel: str) -> str:
    file = Path(wheel).expanduser()
    if not file.is_file():
        raise VaultError(f"there is no file {wheel}; `pip wheel --no-deps SOURCE` makes one")
    for older in draft.paths(_WHEELS):
        draft.delete(older)
    draft.write(f"{_WHEELS}/{file.name}", file.read_bytes())
    return f"./{_WHEELS}/{file.name}"


def _warnings(source: str) -> list[str]:
    if source.startswith(f"./{_WHEELS}/"):
        return []
    if source.startswith(("git+http", "http")):
        fault = "with no credentials, so each run fails if that repository is private"
    elif source.startswith("git+ssh"):
        fault = "over SSH, for which a hosted runner has no key"
    else:
        fault = "which a hosted runner cannot reach"
    return [f"the workflows install {source or 'nothing'}, {fault}. {_CURE}"]
