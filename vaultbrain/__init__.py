"""Keep what coding agents learn in a Git repository, and review it like code."""

__all__ = ["Answer", "InvalidInput", "Match", "Report", "Vault", "VaultBusy", "VaultError"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vaultbrain.curation.heartbeat import Report
    from vaultbrain.errors import InvalidInput, VaultBusy, VaultError
    from vaultbrain.instincts.query import Answer, Match
    from vaultbrain.vault import Vault
    from vaultbrain.version import __version__ as __version__
else:
    _HOMES = {
        "Answer": "vaultbrain.instincts.query",
        "Match": "vaultbrain.instincts.query",
        "Report": "vaultbrain.curation.heartbeat",
        "Vault": "vaultbrain.vault",
        "__version__": "vaultbrain.version",
    }

    def __getattr__(name):
        """Load on first use, since every hook imports this package."""
        if name not in (*__all__, *_HOMES):
            raise AttributeError(f"module 'vaultbrain' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_HOMES.get(name, "vaultbrain.errors")), name)
