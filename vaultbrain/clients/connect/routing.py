"""Which vault a newly connected client will use."""

import os
from dataclasses import dataclass

from vaultbrain import Vault
from vaultbrain.errors import VaultError
from vaultbrain.setup.create import is_unmade
from vaultbrain.store import machine
from vaultbrain.store.location import open_location
from vaultbrain.store.projects import Project
from vaultbrain.team.routes import team_vault_for


@dataclass
class Route:
    project: str
    vault: str
    is_new: bool

    def open(self) -> None:
        """Make the vault if it is new, and send the project's hooks to it."""
        if self.is_new:
            Vault.init(self.vault).close()
        if machine.vault_of(self.project) != self.vault:
            machine.set_project_vault(self.project, self.vault)


def route_for(project: Project | None, named: str | None) -> Route:
    """The named vault, else the project's or its team's, else the default, else a new solo one."""
    name = project.name if project else machine.DEFAULT
    if named := named or os.environ.get("VAULTBRAIN_VAULT"):
        return _route_to(name, os.path.abspath(os.path.expanduser(named)))
    routed = machine.routes().get(name) or team_vault_for(name) or machine.vault_of(name)
    if routed is None:
        return _route_to(machine.DEFAULT, machine.default_vault_path())
    try:
        return Route(name, open_location(routed).root, is_new=False)
    except VaultError as error:  # It may be on a disk that is not mounted: never start afresh.
        raise VaultError(f"{error}, or name another with --vault") from None


def _route_to(project: str, vault: str) -> Route:
    is_new = is_unmade(vault)
    return Route(project, vault if is_new else open_location(vault).root, is_new)
