"""The folders that ship beside the code."""

import os

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def resource_dir(name: str) -> str:
    """Locate `hooks`, `schemas` or `vault-template`, in an installed wheel or in a checkout."""
    installed = os.path.join(_PACKAGE, "_data", name)
    return installed if os.path.isdir(installed) else os.path.join(os.path.dirname(_PACKAGE), name)
