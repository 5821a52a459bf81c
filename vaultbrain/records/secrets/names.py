"""What the name of a setting says about its value."""

import re

# Anything that a person chose; something issued; or only something plainly generated.
PASSWORD, CREDENTIAL, DOUBTFUL = "password", "credential", "doubtful"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PASSWORD_ENDINGS = (
    *("password", "passwd", "passphrase", "passwort", "passcode", "passe", "kennwort"),
    *("contraseña", "senha", "пароль", "密码", "密碼", "パスワード", "비밀번호"),
)
_SHORT_FOR_PASSWORD = _words("pass pw pwd")
_CREDENTIAL_ENDINGS = ("secret", "token", "apikey", "credential", "credentials", "creds")
_SCHEMES = _words("bearer basic bot authorization cookie")
_SECRET_KEYS = _words(
    "api access private account auth signing encryption master license secret client app admin"
)
_DOUBTFUL = _words(
    "key keys tokens secrets auth appid code sig session sessionid salt dsn pat login"
)
# After the telling word, these make it a setting about the secret: TOKEN_TTL, KEY_FILE.
_ABOUT = _words(
    """id ids name names file path dir url uri endpoint header field param prefix type kind ttl
    expiry expires expiration lifetime timeout age length len size limit count budget usage min max
    hash hasher algorithm alg policy format mode env var ref arn version provider store manager
    reset regex pattern label enabled required rotation scope scopes audience issuer address
    helper backend storage source method strategy encryption profile rate ratio threshold"""
)
# Before it, these give the word another meaning: max_token, cache_key.
_OTHER_SENSE = _words(
    """max min num pad eos bos unk sep cls mask start end stop page continuation design color colour
    spacing cache primary foreign sort partition idempotency public pub routing object row hash
    translation i18n first second render commit status exit error"""
)


def strength(name: str) -> str | None:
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
