"""The forges that are supported. A new one is a module with a `Forge`, and a row here."""

from vaultbrain.errors import VaultError
from vaultbrain.review.forges.base import Forge
from vaultbrain.review.forges.gitea import Gitea
from vaultbrain.review.forges.github import GitHub

# In the order in which an unknown host is asked what it is.
FORGES: dict[str, type[Forge]] = {"gitea": Gitea, "github": GitHub}


def named(name: str) -> type[Forge]:
    if name not in FORGES:
        raise VaultError(f"{name!r} is not a known forge; the forges are {', '.join(FORGES)}")
    return FORGES[name]
