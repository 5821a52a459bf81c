"""The places where secrets stand in text.

Each pattern starts at a boundary and has no nested repeats, which keeps the time linear.
"""

MARK = "[REDACTED]"
SYMBOLS = "!@#$%^&*"

# How `secret_values` decides whether a match is a secret:
SHAPE = "shape"  # Nothing else looks so.
PLACE = "place"  # Nothing else stands there, but a placeholder.
SETTING = "setting"  # By its name and its value together.
PROSE = "prose"  # The same, but any word may follow a name in a sentence.
CHOSEN = "chosen"  # A secret often stands there, and the value is no word, name or number.
NEARBY = "nearby"  # Generated, and the sentence speaks of a secret.
PREFIXED = "prefixed"  # Generated, after a prefix such as providers use.
LOOK = "look"  # Generated, and that is all that is known.

_PASSWORD_ELSEWHERE = "kennwort contraseña senha пароль 密码 密碼 パスワード 비밀번호"
_NAME_CUES = f"pass pw secret token cred key {_PASSWORD_ELSEWHERE}"
_SETTING_CUES = f"{_NAME_CUES} auth appid code= sig= session salt dsn _pat login"
_NAME = (
    r"(?<![\w.])(?<!\w-)(?=[\w.-]{0,60}?(?:" + "|".join(_SETTING_CUES.split()) + r"))"
    r"(?P<name>\w[\w.-]{0,80}+)"
)
_SPOKEN = (
    r"(?P<name>(?<![a-z])(?:[a-z]{1,12}[ _-]?)?"
    r"(?:pass(?:word|wd|phrase|wort|code|e)?|pwd?|secret|token|cred(?:ential)?s?|key)(?![a-z])|"
    + "|".join(_PASSWORD_ELSEWHERE.split())
    + ")"
)
_QUOTED = r"""(?P<quote>["'`])(?P<quoted>[^\n]{1,512}?)(?P=quote)"""
_VALUE = rf"""(?:{_QUOTED}|["'`]?(?P<bare>[^\s"'`]+))"""
# What follows a flag in a sentence about it: "docker login -p is forbidden".
_SPOKEN_OF = r" |(?:is|in|on|or|and|with|only|for|to|as|when|unless|because|flag|option)(?![^\s.,])"
_RUN = r"(?<![A-Za-z0-9_+/~-])(?P<bare>(?a:[\w-][\w+/~-]{19,}+(?:[.:][\w+/-]{6,}+)*+)={0,2})"

# Known prefixes are caught however short or regular the rest is. Others are caught by their look.
_PROVIDER_TOKENS = (
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"gh[pousr]_[A-Za-z0-9]{16,}"),
    ("GitHub token", "github_pat_", r"github_pat_\w{20,}"),
    ("GitLab token", "glpat- gldt- glrt- glptt-", r"gl(?:pat|dt|rt|ptt)-[\w.-]{16,}"),
    ("model API key", "sk-", r"(?<!-)sk-(?=[\w-]{0,200}[\dA-Z])[\w-]{20,}"),
    ("Stripe key", "k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{10,}"),
    (
        "service token",
        "_live_ npg_",
        r"(?:[a-z]{2,12}_live|npg)_(?=[a-z]*+[\dA-Z])[^\W_]{12}[\w-]*",
    ),
    ("service token", "pat- amzn.mws.", r"(?:pat-[a-z]{2}\d-|amzn\.mws\.)[0-9a-f-]{36}"),
    ("AWS access key", "akia asia", r"A[KS]IA[A-Z0-9]{16}"),
    ("Google key", "aiza ya29. gocspx-", r"(?:AIza|ya29\.|GOCSPX-)[\w-]{20,}"),
    ("Slack token", "xox xapp-", r"(?:xox[a-z]|xapp)-[\w-]{10,}"),
    ("registry token", "npm_ hf_ gsk_ r8_", r"(?:npm|hf|gsk|r8)_[A-Za-z0-9]{30,}"),
    ("registry token", "pypi-ag dckr_pat_", r"(?:pypi-Ag|dckr_pat_)[\w-]{20,}"),
    ("service token", "shp _v1_ lin_api_", r"(?:shp[a-z]{2}|do[opr]_v1|lin_api)_[A-Za-z0-9]{30,}"),
    ("service token", "xai- hvs. atatt", r"(?:xai-|hvs\.|ATATT)(?=[\w-]{0,30}[\dA-Z])[\w=-]{30,}"),
    ("service token", "dapi pul- key- oy2", r"(?:dapi|pul-|(?<![_-])key-|oy2)[a-z0-9]{32,}[\w-]*"),
    ("service token", "pmak- nrak- nrii-", r"(?:PMAK|NRAK|NRII)-[\w-]{24,}"),
    ("service token", "xkeysib- xsmtpsib-", r"x(?:key|smtp)sib-[\w-]{32,}"),
    ("Airtable token", "pat & .", r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}"),
    ("SendGrid key", "sg.", r"SG\.[\w-]{16,}\.[\w-]{16,}"),
    ("age key", "age-secret-key-", r"AGE-SECRET-KEY-1[A-Z0-9]{40,}"),
    ("JSON web token", "eyj", r"(?<![_-])eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*"),
)

# Kind, cues, pattern, test. The text must hold a cue from each side of an "&", in any case.
# The secret is the group "quoted" or "bare".
_TABLE = (
    (
        "private key",
        "-----begin",
        r"(?s)(?P<bare>-----BEGIN[A-Z ]{0,30} PRIVATE KEY.*?(?:-----END[A-Z ]{0,50}-----|\Z))",
        SHAPE,
    ),
    *(
        (kind, cues, f"(?a)(?<![A-Za-z0-9])(?P<bare>{shape})", SHAPE)
        for kind, cues, shape in _PROVIDER_TOKENS
    ),
    (
        "secret in a URL",
        "hooks. webhook telegram.org infura.io alchemy.com",
        r"(?:hooks\.(?:slack|zapier)\.com/\w{1,20}/|discord(?:app)?\.com/api/webhooks/"
        r"|office\.com/webhook\w{0,2}/|api\.telegram\.org/bot|(?:infura\.io|alchemy\.com)/v\d/)"
        r"(?P<bare>[\w/@:-]{20,})",
        SHAPE,
    ),
    (
        "credentials in a URL",
        ":// & @",
        r"://(?P<bare>[^\s/:]{0,256}:(?!\d{1,5}/)[^\s]{1,512}(?=@)|[\w.~%-]{16,512}(?=@))",
        PLACE,
    ),
    (
        "signed URL",
        "sig= signature=",
        r"(?i)[?&][\w-]{0,12}sig(?:nature)?=(?P<bare>[^\s&]{16,})",
        PLACE,
    ),
    (
        "authorization header",
        "authorization",
        r"""(?i)authorization["']?\s{0,3}[:=]\s{0,3}["']?(?P<name>bearer|basic|token|bot|apikey) """
        r"""(?P<bare>[^\s"'`]+)""",
        SETTING,
    ),
    (
        "authorization header",
        "bearer cookie",
        r"""(?i)\b(?P<name>bearer|cookie(?=:)):? (?:[\w.-]{1,40}=)?(?P<bare>[^\s"'`]{8,})""",
        PROSE,
    ),
    ("secret in an assignment", f"= & {_SETTING_CUES}", rf"(?i){_NAME}=(?![=>]){_VALUE}", SETTING),
    (
        "secret in an assignment",
        f"\" ' ` & = : & {_SETTING_CUES}",
        rf"""(?i){_NAME}(?:\\?["']\]?)?[ \t]{{0,8}}(?:=>|:=|[:=])[ \t]{{0,8}}\\?{_QUOTED}""",
        SETTING,
    ),
    (
        "secret in an assignment",
        f"= : & {_SETTING_CUES}",
        rf"""(?i){_NAME}["']?[ \t]{{0,8}}(?:=>|:=|[:=])\s{{0,8}}(?P<bare>[^\s"'`]+)""",
        PROSE,
    ),
    (
        "secret in an assignment",
        f"', \", value= & {_NAME_CUES}",
        rf"""(?i)["']{_NAME}["'](?:, ?| value=){_QUOTED}""",
        PROSE,
    ),
    (
        "secret in an element",
        f"</ & {_NAME_CUES}",
        rf"(?i)<{_NAME}>(?P<bare>[^\s<]{{1,512}})</",
        SETTING,
    ),
    ("secret in a flag", f"-- & {_NAME_CUES}", rf"(?i)--{_NAME} (?![-<]){_VALUE}", PROSE),
    (
        "password in a command",
        "mysql mariadb",
        rf"\b(?:mysql|mariadb)\w{{0,8}} (?:[^\n|;&]{{0,200}} )?-p{_VALUE}",
        PLACE,
    ),
    (
        "password in a command",
        "-p -a & sshpass login mongo sqlcmd redis-cli",
        r"\b(?:(?:sshpass|login|mongo\w{0,8})(?: [^\n|;&]{0,200}?)? -p|sqlcmd[^\n|;&]{0,200} -P"
        rf"|redis-cli[^\n|;&]{{0,200}} -a) ?(?!{_SPOKEN_OF}){_VALUE}",
        PLACE,
    ),
    (
        "password in a command",
        "curl",
        r"""\bcurl[^\n|;&]{0,400} (?:-u ?|--user[ =])["']?[^\s:]{0,99}:(?P<bare>[^\s"']+)""",
        PLACE,
    ),
    (
        "password in a command",
        "echo & -stdin -token sudo",
        rf"\becho (?:-n )?{_VALUE} ?\|[^\n|;&]{{0,200}}(?:--password-stdin|--with-token|sudo -S)",
        PLACE,
    ),
    (
        "password in a command",
        "identified password",
        rf"(?i)\b(?:identified by|(?:with|encrypted|login) password) (?='){_QUOTED}",
        PLACE,
    ),
    (
        "password in a command",
        "zip ldap htpasswd smbclient http",
        r"\b(?:(?:(?:un)?zip(?: [^\n|;&]{0,200}?)? -P|ldap\w{3,8}(?: [^\n|;&]{0,200}?)? -w"
        r"|htpasswd -\w{0,4}b\w{0,4}(?: \S{1,200}){2}) |smbclient[^\n|;&]{0,200} -U ?\S{1,99}?%"
        rf"|https? (?:-a|--auth) [^\s:]{{1,99}}:){_VALUE}",
        CHOSEN,
    ),
    (
        "password in a command",
        "storepass keypass requirepass",
        rf"(?:store|key|require)pass {_VALUE}",
        CHOSEN,
    ),
    (
        "secret in a command",
        "secret & set put",
        rf"\bsecrets? (?:set|put) \S{{1,99}} (?:--body[ =]|-b )?{_VALUE}",
        CHOSEN,
    ),
    (
        "credentials in a URL",
        "@tcp( jdbc:oracle",
        r"(?:jdbc:oracle:\w{1,9}:\w{1,99}/|(?<=\w):(?=[^\s:]{1,200}@tcp\())(?P<bare>\S{1,200})@",
        PLACE,
    ),
    (
        "login",
        "log sign cred & : /",
        r"(?i)\b(?:(?:log|sign) ?in(?: (?:with|as|is|using))?|cred(?:ential)?s(?: are)?):? "
        r"""[\w.@-]{2,60}(?: / |[:/])(?P<bare>[^\s"'`/]{6,99}+)(?!/)""",
        CHOSEN,
    ),
    (
        "login",
        "auth & (",
        rf"""(?i)auth ?=? ?\(["'][^\n"']{{1,99}}["'], ?{_QUOTED}""",
        CHOSEN,
    ),
    (
        "secret in a command",
        "login auth",
        r"\b(?<!the )(?:login|auth) (?P<bare>(?a:[\w-]{32,}+))",
        CHOSEN,
    ),
    (
        "secret in an assignment",
        f"value: (' (\" env setx & {_NAME_CUES}",
        rf"""(?i){_NAME}["']?(?:,?\s{{1,40}}value: |\((?=["'])|(?-i:(?<=[A-Z_]{{4}})) )""" + _VALUE,
        PROSE,
    ),
    (
        "secret before its name",
        f"is as & {_NAME_CUES}",
        r"""(?i)(?<![^\s"'`(])(?P<bare>[^\s"'`]{8,512}+)["'`]? (?:is|as) (?:the|my|our|your) """
        rf"(?:[a-z-]{{1,20}} ){{0,2}}?{_SPOKEN}(?=$|[.,;)\n]| (?:for|of|on|in|to|and)\b)",
        PROSE,
    ),
    (
        "secret in prose",
        _NAME_CUES,
        rf"(?i){_SPOKEN}(?:(?: (?:for|of|on) \S{{1,60}}(?: \S{{1,60}}){{0,2}}?)?"
        rf"(?: (?:is|are|was|to|ist|es|est|é)(?: now| still)?:? |: )"
        rf"|['’]s | ?[：是为は] ?|(?::\*\*|\*\*:| [|–—-]| ->| →)? ){_VALUE}",
        PROSE,
    ),
    ("secret in prose", _NAME_CUES, _RUN, NEARBY),
    (
        "service token",
        "_ . -",
        r"(?a)(?<![\w/.-])(?P<bare>[A-Za-z][A-Za-z0-9]{0,11}[_.-][\w+/$-]{20,}+={0,2})",
        PREFIXED,
    ),
    ("generated secret", "", _RUN, LOOK),
)
PATTERNS = [
    (kind, [side.split() for side in cues.split("&") if side], pattern, test)
    for kind, cues, pattern, test in _TABLE
]
