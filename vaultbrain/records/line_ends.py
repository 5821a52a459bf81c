"""Writing a person's file back as they saved it."""


def newline_of(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def encoded(text: str, old: bytes | None) -> bytes:
    """Encode text with a byte order mark if the file had one."""
    return text.encode("utf-8-sig" if old and old.startswith(b"\xef\xbb\xbf") else "utf-8")
