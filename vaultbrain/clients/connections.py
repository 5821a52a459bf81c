"""Which clients are connected, for the user or for a project: one small file for each."""

import os

from vaultbrain.store.machine import config_dir

USER = "user"


def folder(client: str) -> str:
    return os.path.join(config_dir(), "connections", client)


def footprint_path(client: str, place: str | None) -> str:
    """`place` is a project's name or folder, or None for all of the user's projects."""
    if place is None:
        return os.path.join(folder(client), f"{USER}.json")
    from zlib import crc32

    return os.path.join(folder(client), f"{crc32(os.fsencode(place)):08x}.json")


def is_connected(client: str, place: str) -> bool:
    return os.path.exists(footprint_path(client, None)) or os.path.exists(
        footprint_path(client, place)
    )
