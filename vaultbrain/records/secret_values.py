"""Whether what a pattern matched is a secret, going by the name before it and by its look."""

import re
from collections.abc import Iterator
from functools import cache

from vaultbrain.records import secret_patterns as patterns
from vaultbrain.records.secret_patterns import MARK, SYMBOLS
from vaultbrain.records.words import word_set

# What a name says of its value. After `password` any value is a secret; after `token`, one that
# could have been issued; after a doubtful name such as `key`, only a plainly generated one.
PASSWORD, CREDENTIAL, DOUBTFUL = "password", "credential", "doubtful"

_PASSWORD_ENDINGS = (
    *("password", "passwd", "passphrase", "passwort", "passcode", "passe", "kennwort"),
    *("contraseña", "senha", "пароль", "密码", "密碼", "パスワード", "비밀번호"),
)
_SHORT_FOR_PASSWORD = word_set("pass pw pwd")
_CREDENTIAL_ENDINGS = ("secret", "token", "apikey", "credential", "credentials", "creds")
_SCHEMES = word_set("bearer basic bot authorization cookie")
_SECRET_KEYS = word_set(
    "api access private account auth signing encryption master license secret client app admin"
)
_DOUBTFUL = word_set(
    "key keys tokens secrets auth appid code sig session sessionid salt dsn pat login"
)
# After the telling word, these make it a setting about the secret: TOKEN_TTL, KEY_FILE.
_ABOUT = word_set(
    """id ids name names file path dir url uri endpoint header field param prefix type kind ttl
    expiry expires expiration lifetime timeout age length len size limit count budget usage min max
    hash hasher algorithm alg policy format mode env var ref arn version provider store manager
    reset regex pattern label enabled required rotation scope scopes audience issuer address
    helper backend storage source method strategy encryption profile rate ratio threshold"""
)
# Before it, these give the word another meaning: max_token, cache_key.
_OTHER_SENSE = word_set(
    """max min num pad eos bos unk sep cls mask start end stop page continuation design color colour
    spacing cache primary foreign sort partition idempotency public pub routing object row hash
    translation i18n first second render commit status exit error"""
)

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
_HOW_NEAR = 70  # Characters.
_SPEAKS_OF_SECRET = re.compile(r"(?i)(?:[a-z]{1,12}[ _-]?)?(?:key|token|secret|password|creds)\b")
# What is long and random, and yet no secret.
_PUBLIC = re.compile(
    r"(?i)(?<![a-z])(?:commit|sha\d*|md5|hash|digest|checksum|integrity|fingerprint|etag|rev"
    r"|revision|u?u?id|public|pub|address|base64|h1|ssh-\w+|nistp\d+|cache|trace|request)(?![a-z])"
)
_PUBLIC_START = re.compile(r"(?i:sha\d+|md5)[-_]|AAAA[BCE]|Qm\w{44}$|age1|bc1|bafy|MI[IG]")
_IDS = re.compile(
    r"(?:toolu|call|msg|ses|prt|req|resp|run|thread|asst|file|user|org|proj|team|cus|pi|pm|price"
    r"|prod(?!-)|sub|acct|evt|ch|cs|in|dpl|prj|test(?!-)|tmp|build|job|task|chatcmpl|redacted)[_-]"
)
_AROUND = 120  # Characters around a generated value that detect-secrets is shown.
# These two of its detectors report a secret's heading or setting, and not the secret itself.
_LEFT_OUT = ("private_key", "basic_auth")


def secret_length(test: str, match: re.Match[str], group: str) -> int:
    """How much of the matched value is a secret. None of it, if it is harmless."""
    value = match[group]
    if test == patterns.SHAPE:
        return len(value)
    if is_placeholder(value):
        return 0
    if test == patterns.PLACE:
        return len(value)
    if test == patterns.CHOSEN:
        value = value.rstrip(".,;:?)")
        is_word = is_code(value) or is_name(value) or value.isdigit()
        return len(value) if is_generated(value) or (is_chosen(value) and not is_word) else 0
    if test in (patterns.SETTING, patterns.PROSE):
        return _named_length(match["name"], value, test == patterns.SETTING, group == "quoted")
    before = match.string[max(0, match.start() - _HOW_NEAR) : match.start()]
    if test == patterns.PREFIXED and _is_hashed_file(match):
        return 0
    return len(value) if not is_public(value, before) and _stands_out(test, value, before) else 0


def _named_length(name: str, value: str, is_assigned: bool, is_quoted: bool) -> int:
    strength = name_strength(name)
    if strength is None:
        return 0
    if is_quoted and name.lower().endswith("passphrase"):
        return len(value)
    if not is_assigned:  # Scripts without spaces go straight on after a value.
        value = re.split(r"[\u3000-\uffef]", value)[0]
    if not is_quoted:
        # A password may hold any mark. Other values end where the next setting starts.
        value = value if strength == PASSWORD else re.split(r"[&;,]", value)[0]
        value = value.rstrip(".,;:?)") if is_assigned else value.rstrip(".,;:?)!")
        if not value or is_code(value) or is_placeholder(value):
            return 0
    return len(value) if _is_secret(strength, value, is_assigned) else 0


def _is_secret(strength: str, value: str, is_assigned: bool) -> bool:
    if strength == PASSWORD and is_assigned:
        return len(value) >= 3
    if " " in value or "://" in value:
        return False
    if is_generated(value):
        return strength != DOUBTFUL or (len(value) >= 20 and not is_public(value, ""))
    if strength == DOUBTFUL:  # Unless it is a login, as in AUTH=admin:hunter22!
        return is_assigned and bool(re.fullmatch(r"\w+:\w{5,}[!#@$%^*]\w*", value))
    if is_jumbled(value):
        return True
    if strength == PASSWORD:
        return is_chosen(value)
    if is_assigned and value.isalpha():
        return len(value) >= 10 and value.islower()
    if value.isdigit():
        return len(value) >= 8
    is_identifier = is_name(value) and not (is_assigned and len(value) >= 12)
    return is_chosen(value) and not is_identifier


def _stands_out(test: str, value: str, before: str) -> bool:
    if test == patterns.PREFIXED:
        return _is_prefixed_token(value)
    if re.search(r"://\S*$", before):
        return False  # Part of a link.
    if test == patterns.LOOK:
        return (len(value) >= 24 and is_mixed(value)) or is_encoded(value)
    mentions = [found for found in _SPEAKS_OF_SECRET.finditer(before) if name_strength(found[0])]
    if not mentions or not is_generated(value):
        return False
    between = before[mentions[-1].end() :]
    # A commit's hash is often near the word "token", so hex must be handed over outright.
    is_handed_over = between.rstrip().endswith((":", " is", "="))
    plain = value.isalnum() and not is_hex(value)
    return not _PUBLIC.search(between) and (is_handed_over or plain or is_mixed(value))


def _is_hashed_file(match: re.Match[str]) -> bool:
    """Such as a bundler's `main.3f78….js`."""
    has_ending = re.match(r"\.[a-z]{2,5}\b", match.string[match.end() : match.end() + 7])
    return bool(has_ending and re.search(r"[.-][0-9a-f]{32,64}$", match[0]))


def _is_prefixed_token(value: str) -> bool:
    """Long hex behind a prefix is a key, unless the prefix calls it a hash or an id."""
    if digits := re.search(r"(?i)[_$.-][0-9a-f]{32,}(?:[_-][0-9a-z]+)*$", value):
        return not _PUBLIC.search(value[: digits.start()])
    body = re.split(r"[_.-]", value, maxsplit=1)[1]
    return is_mixed(body) or is_encoded(body, 24)


def name_strength(name: str) -> str | None:
    """None if the name does not stand for a secret."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", name)]
    for at in reversed(range(len(words))):
        word, before = words[at], words[at - 1] if at else ""
        if word in _ABOUT:
            return None
        if word.endswith(_PASSWORD_ENDINGS):
            return PASSWORD
        if found := _of_word(word, before, name):
            return None if before in _OTHER_SENSE else found
    return None


def _of_word(word: str, before: str, name: str) -> str | None:
    if word in _SHORT_FOR_PASSWORD:
        return PASSWORD if name.isupper() or (before and " " not in name) else CREDENTIAL
    if name.endswith("SECRET"):
        return PASSWORD
    if word.endswith(_CREDENTIAL_ENDINGS) or word in _SCHEMES:
        return CREDENTIAL
    if word.endswith("key") and (word[:-3] or before) in _SECRET_KEYS:
        return CREDENTIAL
    return DOUBTFUL if word in _DOUBTFUL or word.endswith("key") else None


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


def is_public(value: str, before: str) -> bool:
    """Whether a generated value is plainly a hash, an id or a public key."""
    lead_in = " ".join(before.split()[-2:])
    return bool(_PUBLIC_START.match(value) or _IDS.match(value) or _PUBLIC.search(lead_in))


def scanner_spans(text: str) -> Iterator[tuple[int, int, str]]:
    """What the patterns of detect-secrets find. Its checks with providers never run."""
    for run in re.finditer(r"(?a)[\w+/-]{20,}", text):
        start = max(0, run.start() - _AROUND)
        if not is_generated(run[0]) or is_public(run[0], text[start : run.start()]):
            continue
        nearby = text[start : min(run.end(), run.start() + 2 * _AROUND) + _AROUND]
        for kind, pattern in _scanner_patterns():
            for match in pattern.finditer(nearby):
                first, last = (start + at for at in match.span(match.lastindex or 0))
                if first < run.end() and last > run.start():
                    yield run.start(), run.end(), kind


@cache
def _scanner_patterns() -> list[tuple[str, re.Pattern[str]]]:
    # This takes a fifth of a second, so only text with a generated value in it gets here.
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detectors = get_mapping_from_secret_type_to_class().items()
    return [
        (kind, pattern)
        for kind, detector in sorted(detectors)
        if not detector.__module__.endswith(_LEFT_OUT)
        for pattern in getattr(detector, "denylist", ())
    ]
