"""Lists of what not to do, which other tools keep beside their advice, as under `forbidden:`."""

import re
from typing import Any

_KEY = re.compile(
    r"(?:forbidden|prohibited|disallowed|banned)(?:_\w+)?|prohibitions|never(?:_do)?|avoid"
    r"|do_?nots?|don'?ts?|must_not|anti_?patterns?|禁止(?:事项|事項)?"
)
_SAYS_NO = re.compile(r"(?i)\W*(?:never|no|not|don['’]?t|do not|avoid)\b|[❌🚫⛔]|不|禁止")


def in_field(key: str, value: Any) -> list[str]:
    """A field's prohibitions, each worded to stand alone. `key` is in its `folded` spelling."""
    if not _KEY.fullmatch(key) or not isinstance(value, list | str):
        return []
    opening = "Avoid" if key.startswith(("avoid", "anti")) else "Forbidden"
    items = filter(None, map(_text, value if isinstance(value, list) else value.splitlines()))
    return [item if _SAYS_NO.match(item) else f"{opening}: {item}" for item in items]


def _text(item: Any) -> str:
    if isinstance(item, dict):  # An unquoted colon, or an item with its reason.
        return ", ".join(f"{key}: {_text(value)}" for key, value in item.items())
    return " ".join(str("" if item is None else item).split()).removeprefix("- ")
