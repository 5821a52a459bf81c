"""What a value looks like: a placeholder, code, a name, or something chosen or generated."""

import re

from vaultbrain.records.secrets.patterns import MARK, SYMBOLS

_NO_SECRET = re.compile(
    r"(?i)true|false|none|null|nil|undefined|yes|no|on|off|str|string|required|optional|include"
    r"|omit|same-origin|empty|hidden|[*.x…]*|(?:[\w-]{0,12}[_-])?(?:\.\.\.|…|x{4,}|\*{3,})"
    r"|(?:(?:your|my|the|new|old|current|user)[_-]?)?(?:api[_-]?)?(?:password|pw|token|secret|key)"
    r"|(?:your|insert|replace)[_ -].*|.*[_ -]here"
)
_CODE = re.compile(
    r"[A-Za-z_][A-Za-z_.]{0,80}[(\[].*"  # A call or a lookup.
    r"|[a-zA-Z_]{2,}(?:\.[a-zA-Z_]+(?:_v\d)?)+|[A-Z]{2,}(?:_[A-Z]+\d?)+|[a-z]+(?:_[a-z]+)*_(?:key|token|password|secret)"
    r"|(?:~|\.\.?)?(?:/[a-z_.][\w.-]{0,19})+/?|\w+:/.*|--?[a-z-]+"
)
_TECHNICAL = re.compile(
    r"(?i)oauth|sha-?\d|md5|base\d\d|argon2|pbkdf2|bcrypt|aes|utf|[hrep]s\d{3}|ed25519|x509|pkcs|erc"
    r"|rsa|uuid|ipv|k8s|i18n|u?int\d|\d+-?(?:bit|byte|char|digit|day|hour|min|sec|ms)"
)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HEX = re.compile(r"(?i)(?:0x)?[0-9a-f-]+")
_WORDLIKE = re.compile(
    r"[A-Z]?[a-z]{3,}|[A-Z]{4,}|(?:In|On|To|Of|Is|By|As|At|Or|Id|Not|For|[GS]et)"
)


def is_placeholder(value: str) -> bool:
    """Whether the value only stands for a secret, as in TOKEN=$GITHUB_TOKEN."""
    value = value.rstrip(",;:)")
    return (
        value.startswith((MARK, "${", "$(", "{{", "$env:", "<your", "<the"))
        or bool(re.fullmatch(r"\$(?:[A-Z_][A-Z\d_]*|[a-z_]+|\d)\.?|\[[A-Z]+\]|<[a-z]+", value))
        or (value[:1] + value.rstrip(".")[-1:] in ("<>", "%%", "{}"))
        or (":$" in value[:80] and is_placeholder(value.partition(":")[2][:80]))
        or bool(_NO_SECRET.fullmatch(value[:80]) or _NO_SECRET.fullmatch(value[:80].rstrip(".")))
    )


def is_code(value: str) -> bool:
    """Such as `settings.API_TOKEN`, `getpass()`, a path or a URL."""
    return bool(_CODE.fullmatch(value[:200])) and not is_generated(value)


def is_chosen(value: str) -> bool:
    """Whether it reads as a password and not as a word: it has a digit or a symbol."""
    if len(value) < 6 or _TECHNICAL.match(value):
        return False
    odd = any(char.isdigit() for char in value) or any(char in SYMBOLS for char in value[1:])
    return value.isdigit() or (odd and sum(map(str.isalpha, value)) >= 3)


def is_name(value: str) -> bool:
    """Such as `color-gray-100`, `lexer.rs:142` or `AuthProvider2`."""
    pieces = re.split(r"[-_./:=]", value)
    if len(pieces) > 1:
        return all(len(piece) <= 6 or _wordlike(piece) >= 0.7 for piece in pieces)
    return len(re.findall("[A-Z]?[a-z]{3,}", value)) > 1 and _wordlike(value) >= 0.8


def is_generated(value: str) -> bool:
    """Whether a long stretch of it is random characters, from any alphabet."""
    longest = max(re.split(r"[^A-Za-z0-9]", value), key=len)
    if _UUID.search(value) or is_mixed(value):
        return True
    if len(longest) < 16 or longest.isdigit():
        return False
    one_case = longest[4:].islower() or longest[4:].isupper()  # Whatever its prefix.
    return one_case and len(re.findall(r"\d+", longest)) >= 2


def is_mixed(value: str) -> bool:
    """Whether it is random letters in both cases, which no hash, word or identifier is."""
    runs = re.findall(r"[A-Za-z0-9]+", value)
    if len(text := "".join(runs)) < 16 or max(map(len, runs)) < 9 or is_hex(text):
        return False
    rarer_case = min(sum(map(str.isupper, text)), sum(map(str.islower, text)))
    turns = len(re.findall(r"[a-z][A-Z\d]|\d[A-Za-z]|[A-Z]\d", text))
    return (
        rarer_case >= len(text) / 8 and turns >= min(6, len(text) / 5.5) and _wordlike(value) < 0.7
    )


def is_encoded(value: str, least: int = 32) -> bool:
    """Whether it holds a row of random letters and digits that is not a hash's hex, or a ULID."""
    runs = re.findall(rf"(?<![A-Za-z0-9/])(?!01)[A-Za-z0-9]{{{least},}}", value)
    random = (run for run in runs if len(re.findall(r"\d+", run)) >= 3 and not is_name(run))
    return any(not is_hex(run[4:]) for run in random)


def is_jumbled(value: str) -> bool:
    """A lower bar than `is_mixed`, for a value that its name already gives away."""
    return len(value) >= 16 and value.isalnum() and value.isascii() and _wordlike(value) < 0.8


def is_hex(value: str) -> bool:
    return bool(_HEX.fullmatch(value))


def _wordlike(text: str) -> float:
    """The share of its characters that stand in something like a word."""
    found = _WORDLIKE.findall(text)
    words = (word for word in found if not re.search(r"(?i)[^aeiouy]{5}|^[^aeiouy]+$", word))
    return sum(map(len, words)) / (sum(map(str.isalnum, text)) or 1)
