"""Secrets that are made at test time, so that scanners leave the repository alone.

In a shape, `<a32>` stands for 32 random characters of one of the alphabets below.
"""

import re
import string
import uuid

_ALNUM = string.ascii_letters + string.digits
ALPHABETS = {
    "a": _ALNUM,
    "b": _ALNUM + "+/",
    "w": _ALNUM + "-_",
    "h": "0123456789abcdef",
    "u": string.ascii_uppercase + "234567",
    "l": string.ascii_lowercase + string.digits,
    "c": string.ascii_letters,
    "d": string.digits,
}
_WORDS = ("Winter", "dragon", "Sunshine", "monkey", "Tr0ub", "letmein", "Falcon")


def made_up(shape, random):
    """The text, and the longest of its random parts."""
    parts = []

    def draw(match):
        if match[1] == "uuid":
            part = str(uuid.UUID(int=random.getrandbits(128), version=4))
        elif match[1] == "chosen":
            part = f"{random.choice(_WORDS)}{random.randrange(10, 9999)}{random.choice('!#x')}"
        else:
            part = "".join(random.choices(ALPHABETS[match[1][0]], k=int(match[1][1:])))
        parts.append(part)
        return part

    return re.sub(r"<(uuid|chosen|[a-z]\d+)>", draw, shape), max(parts, key=len)


def is_left_in(secret, text):
    size = min(len(secret), 12)
    return any(secret[at : at + size] in text for at in range(len(secret) - size + 1))


_TOKENS = """
ghp_<a36> github_pat_<a22>_<a59> glpat-<w20> glcbt-<a2>_<w20> sk-ant-api03-<w93>AA sk-proj-<w48>
sk-or-v1-<h64> sk_live_<a24> rk_test_<a24> whsec_<a32> AKIA<u16> AIza<w35> ya29.<w80> 1//0<w60>
xoxb-<d12>-<d13>-<a24> npm_<a36> hf_<c34> pypi-AgEI<w70> dckr_pat_<w27> shpat_<h32> dop_v1_<h64>
lin_api_<a40> SG.<w22>.<w43> key-<h32> <h32>-us12 SK<h32> sq0atp-<w22> sq0csp-<w43> EAAA<w60>
dapi<h32> dp.pt.<a43> PMAK-<h24>-<h34> pul-<h40> rubygems_<h48> sbp_<h40> sb_secret_<w31>
glsa_<a32>_<h8> glc_<b60> NRAK-<u27> sntrys_<b70> sntryu_<h64> pscale_tkn_<w32>
tskey-auth-<a12>-<a32> csk-<l48> napi_<l64> dt0c01.<u24>.<u64> pat-na1-<uuid> mlsn.<h64> AC<h32>
rzp_live_<a14> AstraCS:<c24>:<h64> EZAK<l54> esecret_<l26> s-s4t2ud-<h64>
ntn_<d11><a35> secret_<a43> figd_<w40> pplx-<a48> nvapi-<w64> tvly-<a32> re_<a8>_<a24> fo1_<w43>
xkeysib-<h64>-<a16> pat<a14>.<h64> lsv2_pt_<h32>_<h10> hvs.<w90> ops_eyJ<b120> nfp_<a36> AKCp<a69>
<d10>:AA<w33> M<a23>.<w6>.<w27> eyJ<w20>.eyJ<w40>.<w43> <a14>.atlasv1.<a67> LTAI<a20> cio<a32>
<a3>8Q~<w34> pk.eyJ<w60>.<w22> oy2<l43> CCIPAT_<a22>_<h40> bkua_<h40> rnd_<a28> phx_<a43>
"""
_SETTINGS = """
use <h32> as the API key
<chosen> is the db password
log in with admin / <chosen>
creds: bob:<chosen>
gh secret set DEPLOY --body <h32>
keytool -storepass <chosen>
unzip -P <chosen> a.zip
htpasswd -b users bob <chosen>
ldapsearch -D cn=admin -w <chosen>
smbclient -U bob%<chosen>
jdbc:oracle:thin:scott/<chosen>@db
bob:<chosen>@tcp(db:3306)/shop
ENV SECRET_KEY_BASE <h64>
{name: DB_PASSWORD, value: <chosen> }
get(url, auth=('bob', '<chosen>'))
setPassword("<chosen>")
**Password:** <chosen>
| password | <chosen> |
API key - <h32>
wandb login <h40>
API_TOKEN_PROD=<a24>
export PASS=<chosen>
DB_PW=<chosen> npm start
STRIPE_KEY=<a32>
SECRET_KEY_BASE=<h64>
aws_secret_access_key = <b40>
MYSQL_PWD=<chosen> mysql
password=swordfish<d2>
JWT_SECRET_V2: <b43>=
{"apiKey":"<h32>"}
{"auth": "<b28>=="}
client_secret: <w40>
dbPassword = "<chosen>"
<password><chosen></password>
Server=db;User Id=sa;Password=<chosen>;
AccountName=shop;AccountKey=<b86>==
//registry.example.test/:_authToken=<uuid>
machine git.example.test login me password <a20>
GET https://api.example.test/v1/weather?q=Oslo&appid=<h32>
https://maps.example.test/geo?address=x&key=<a30>
https://fn.example.test/api/run?code=<w54>==
https://<h32>@o1.ingest.example.test/42
postgres://app:<chosen>@db:5432/shop
redis://:<a20>@cache:6379
https://hooks.slack.com/services/T<u8>/B<u8>/<a24>
https://example.webhook.office.com/webhookb2/<uuid>/IncomingWebhook/<h32>
use the key <a32> for staging
the key is <h40>
here's the token for the staging cluster, keep it safe: <l40>
my heroku api key is <uuid>
the admin password is <chosen>
log in as admin / <chosen> with those creds
das Passwort ist <chosen>
Authorization: Basic <b24>
curl -H "X-Auth: <h32>" host
curl -H 'PRIVATE-TOKEN: <w20>' host
Cookie: sessionid=<l32>
curl -u admin:<chosen> host
vault login --token=<a24>
deploy --api-key <h32>
openssl enc -aes-256-cbc -pass pass:<chosen>
echo <a24> | docker login --password-stdin
ALTER USER app WITH PASSWORD '<chosen>'
my password's <chosen> btw
GITHUB_PAT=<h40>
define('DB_PASSWORD', '<chosen>');
密码是<chosen>，请登录
try this one instead <a40>
"""
SHAPES = [
    *(f"deploy with {token} today" for token in _TOKENS.split()),
    *_SETTINGS.strip().splitlines(),
]
