"""Take secrets out of text before it is written anywhere.

Client hooks import this, so a pattern is compiled only when the text holds one of its cues.
Each pattern starts at a boundary and has no nested repeats, which keeps the time linear.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

MARK = "[REDACTED]"

_SYMBOLS = "!@#$%^&*"
_START = r"(?<![A-Za-z0-9_-])"
_NAME = (
    r"(?:pass(?:word|wd|phrase)|[_.-]pass|pwd|secret(?:[_-]?key(?:[_-]base)?)?|token|credentials?"
    r"|(?:api|access|private|account|auth|signing|encryption|master|license)[_ -]?key)"
)
_NAME_CUES = "pass pwd secret token credential key"
_QUOTED = r"""(?P<quote>["'`])(?P<quoted>[^\n]{1,512}?)(?P=quote)"""
_VALUE = rf"""(?:{_QUOTED}|["'`]?(?P<bare>[^\s"'`]+))"""

# What a match must look like to count: always a secret, unless it only names one, or only if
# it does not read as an ordinary word.
_ALWAYS, _LITERAL, _UNWORDLIKE = range(3)

_PROVIDER_TOKENS = (
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"gh[pousr]_[A-Za-z0-9]{16,}"),
    ("GitHub token", "github_pat_", r"github_pat_\w{20,}"),
    ("GitLab token", "glpat- gldt- glrt- glptt-", r"gl(?:pat|dt|rt|ptt)-[\w.-]{16,}"),
    ("model API key", "sk-", r"(?<!-)sk-(?=[\w-]{0,200}[\dA-Z])[\w-]{20,}"),
    ("Stripe key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{10,}"),
    ("AWS access key", "akia asia", r"A[KS]IA[A-Z0-9]{16}"),
    ("Google key", "aiza ya29. gocspx-", r"(?:AIza|ya29\.|GOCSPX-)[\w-]{20,}"),
    ("Slack token", "xox xapp-", r"(?:xox[a-z]|xapp)-[\w-]{10,}"),
    ("registry token", "npm_ hf_ gsk_ r8_", r"(?:npm|hf|gsk|r8)_[A-Za-z0-9]{30,}"),
    ("registry token", "pypi-ag dckr_pat_", r"(?:pypi-Ag|dckr_pat_)[\w-]{20,}"),
    ("service token", "shp _v1_ lin_api_", r"(?:shp[a-z]{2}|do[opr]_v1|lin_api)_[A-Za-z0-9]{30,}"),
    ("service token", "xai- hvs. atatt", r"(?:xai-|hvs\.|ATATT)[A-Za-z0-9][\w=-]{30,}"),
    ("SendGrid key", "sg.", r"SG\.[\w-]{16,}\.[\w-]{16,}"),
    ("age key", "age-secret-key-", r"AGE-SECRET-KEY-1[A-Z0-9]{40,}"),
    ("JSON web token", "eyj", _START + r"eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*"),
)

# Kind, cues, pattern, test. The text must hold a cue from each side of an "&", in any case.
# The secret is the group "quoted" or "bare".
_PATTERNS = (
    (
        "private key",
        "-----begin",
        r"(?s)(?P<bare>-----BEGIN[A-Z ]{0,30} PRIVATE KEY.*?(?:-----END[A-Z ]{0,50}-----|\Z))",
        _ALWAYS,
    ),
    *(
        (kind, cues, f"(?a)(?<![A-Za-z0-9])(?P<bare>{shape})", _ALWAYS)
        for kind, cues, shape in _PROVIDER_TOKENS
    ),
    (
        "webhook URL",
        "hooks.slack.com /api/webhooks/",
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<bare>[\w/-]{20,})",
        _ALWAYS,
    ),
    (
        "credentials in a URL",
        "://",
        r"://(?P<bare>[^\s/:]{0,256}:(?!\d{1,5}/)[^\s]{1,512}(?=@)|[\w.~%-]{16,512}(?=@))",
        _LITERAL,
    ),
    (
        "signed URL",
        "sig= signature=",
        r"(?i)[?&][\w-]{0,12}sig(?:nature)?=(?P<bare>[^\s&]{16,})",
        _LITERAL,
    ),
    (
        "authorization header",
        "authorization",
        r"""(?i)authorization["']?\s{0,3}[:=]\s{0,3}["']?(?:bearer|basic|token) """
        r"""(?P<bare>[^\s"'`]+)""",
        _LITERAL,
    ),
    (
        "authorization header",
        "authorization bearer cookie",
        r"""(?i)(?:authorization["']?: {0,3}["']?|\bbearer |cookie: )(?P<bare>[^\s"'`]{8,})""",
        _UNWORDLIKE,
    ),
    ("secret in an assignment", f"= & {_NAME_CUES}", rf"(?i){_NAME}=(?![=>]){_VALUE}", _LITERAL),
    (
        "secret in an assignment",
        f"\" ' ` & = : & {_NAME_CUES}",
        rf"""(?i){_NAME}["']?[ \t]{{0,8}}(?:=>|:=|[:=])[ \t]{{0,8}}{_QUOTED}""",
        _LITERAL,
    ),
    (
        "secret in a flag",
        f"-- & {_NAME_CUES}",
        rf"(?i){_START}--(?:[a-z-]{{0,30}}{_NAME}|pass) (?![-<]){_VALUE}",
        _LITERAL,
    ),
    (
        "password in a command",
        "mysql mariadb",
        rf"\b(?:mysql|mariadb)\w{{0,8}} (?:[^\n|;&]{{0,200}} )?-p{_VALUE}",
        _LITERAL,
    ),
    (
        "password in a command",
        "-p -a & sshpass login redis-cli",
        rf"\b(?:(?:sshpass|login)(?: [^\n|;&]{{0,200}}?)? -p|redis-cli[^\n|;&]{{0,200}} -a)"
        rf" ?{_VALUE}",
        _LITERAL,
    ),
    (
        "password in a command",
        "curl",
        r"""\bcurl[^\n|;&]{0,400} (?:-u ?|--user[ =])["']?[^\s:]{0,99}:(?P<bare>[^\s"']+)""",
        _LITERAL,
    ),
    ("password in a command", "identified", rf"(?i)\bidentified by {_QUOTED}", _LITERAL),
    (
        "password",
        "pass",
        r"(?i)\bpass(?:word|phrase)(?::|\sis:?)\s{1,8}(?P<bare>[^\s\"'`]{6,})[ \t]*(?:\r?\n|\Z)",
        _UNWORDLIKE,
    ),
    (
        "secret in prose",
        _NAME_CUES,
        rf"""(?i){_NAME}(?:["']?\s{{0,3}}[:=]\s{{0,8}}"""
        rf"|(?: (?:for|of) \S{{1,60}}(?: \S{{1,60}})??)? (?:is|was|to):? | ){_VALUE}",
        _UNWORDLIKE,
    ),
)


def redact(text: str) -> str:
    """Replace each secret in the text by a mark. Doing it again changes nothing."""
    # Taking one secret out can bring a name and its value within a pattern's reach.
    while spans := sorted(_secret_spans(text)):
        parts, position = [], 0
        for start, end, _ in spans:
            if start >= position:
                parts += [text[position:start], MARK]
            position = max(position, end)
        text = "".join(parts) + text[position:]
    return text


def find_secrets(text: str) -> list[tuple[int, str]]:
    """The number of each line that holds a secret, and the kind of its first one."""
    found: dict[int, str] = {}
    line, position = 1, 0
    for start, end, kind in sorted(_secret_spans(text), key=lambda span: span[0]):
        line += text.count("\n", position, start)
        position = start
        # This refuses a person's commit, so a guess needs a value long enough to be a secret.
        if kind != "secret in prose" or end - start >= 7:
            found.setdefault(line, kind)
    return list(found.items())


def _secret_spans(text: str) -> Iterator[tuple[int, int, str]]:
    lowered = text.lower()
    for kind, cues, pattern, test in _PATTERNS:
        if not all(any(cue in lowered for cue in side.split()) for side in cues.split("&")):
            continue
        if test == _UNWORDLIKE and _is_plain_prose(text):
            continue
        import re

        search, position = re.compile(pattern).search, 0
        while match := search(text, position):
            group = "quoted" if match.groupdict().get("quoted") else "bare"
            start, position = match.span(group)
            if _is_secret(match[group], test):
                yield start, position, kind
            else:
                # A harmless value may end in the next name: "secret db_password: ...".
                position = max(start, position - 32)


def _is_secret(value: str, test: int) -> bool:
    if test == _ALWAYS:
        return True
    if _is_placeholder(value):
        return False
    return test == _LITERAL or _is_unwordlike(value.rstrip(".,;:!?)"))


def _is_placeholder(value: str) -> bool:
    """Whether the value only stands for a secret, as in TOKEN=$GITHUB_TOKEN."""
    value = value.rstrip(".,;:)")
    return (
        value.startswith((MARK, "${", "$(", "{{", "os.environ", "os.getenv", "process.env"))
        or (value.startswith("$") and value[1:].isidentifier() and value.isupper())
        or (value[:1] + value[-1:] in ("<>", "%%", "{}"))
        or (":$" in value and _is_placeholder(value.partition(":")[2][:80]))
        or value.lower() in ("true", "false", "none", "null")
        or not value.strip("*.x")
    )


def _is_plain_prose(text: str) -> bool:
    """Whether no part of the text could pass `_is_unwordlike`."""
    return sum(map(str.isupper, text)) < 5 and not any(c.isdigit() or c in _SYMBOLS for c in text)


def _is_unwordlike(value: str) -> bool:
    """Whether the value looks chosen or generated, and not like a word, a name or a version."""
    if len(value) < 6 or value.lower().startswith(_TECHNICAL_WORDS) or "://" in value:
        return False
    letters = sum(char.isalpha() for char in value)
    if any(char.isdigit() for char in value):
        return letters >= 3 or value.isdigit()
    capitals = sum(char.isupper() for char in value)
    if len(value) >= 16 and 0.3 < capitals / len(value) < 0.7:
        return True
    return letters >= 3 and any(char in _SYMBOLS for char in value[1:])


_TECHNICAL_WORDS = (
    *("oauth", "sha1", "sha2", "sha5", "sha-", "base64", "argon2", "pbkdf2", "aes", "utf"),
    *("hs256", "rs256", "es256", "ed25519", "x509", "pkcs", "erc", "./", "~/", "../"),
)
