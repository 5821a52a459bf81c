import random
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.made_up_secrets import SHAPES, is_left_in, made_up
from vaultbrain.records.redaction import MARK, find_secrets, is_secret_name, redact, scrub

# Joined at run time, so that secret scanners leave this file alone.
BODY = "Zq7" * 12
TOKENS = [
    *(prefix + BODY for prefix in ["ghp_", "github_pat_", "glpat-", "sk-ant-api03-", "sk-proj-"]),
    *(prefix + BODY for prefix in ["sk_live_", "AIza", "xoxb-", "npm_", "hf_", "pypi-Ag"]),
    "AKIA" + "Q7" * 8,
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f"SG.{BODY}.{BODY}",
    f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----",
]
SETTINGS = [
    "PGPASSWORD={} psql",
    "export AWS_SECRET_ACCESS_KEY={}",
    "DB_PASS='{}' make",
    '{{"api_key": "{}"}}',
    "password: {}",
    "client_secret = {}",
    "the secret db_password: {} is new",
    "deploy --token {} now",
    "deploy --db-password={} now",
    "mysql -u root -p{} shop",
    "sshpass -p {} ssh host",
    "docker login -u me -p {} host",
    "curl -u me:{} host",
    "curl -H 'Authorization: Bearer {}' host",
    "curl -H 'X-Api-Key: {}' host",
    "the password is {}, use it",
    "the password for the database is {} now",
    "log in with password {} please",
    "my API key is {}.",
    "https://host/path?access_token={}",
    "create user me identified by '{}'",
]
ORDINARY = [
    "serve main.3f786850e387550fdab836ed7e6dc881.js",
    "pull sha256-3f786850e387550fdab836ed7e6dc881de23001b",
    "fix password reset",
    "token: refresh fails",
    "the password is wrong",
    "the token is expired",
    "hash the password sha256 style",
    "rotate the API key in settings",
    "use TOKEN=$GITHUB_TOKEN and --password <password>",
    "https://user:${TOKEN}@host/x",
    "mkdir -p build && ssh -p 2222 host",
    "git clone ssh://git@github.com:22/acme/shop.git",
    "http://localhost:3000/@vite/client",
    "revert 3f786850e387550fdab836ed7e6dc881de23001b",
    "max_tokens=4096, tokens_used: 2900",
    "task-scheduler-refactoring-for-2026 and sk-learn-pipeline-serialisation",
    "パスワードのリセットを修正",
]


@pytest.mark.parametrize("token", TOKENS)
def test_a_provider_token_goes_and_its_surroundings_stay(token):
    assert redact(f"push with {token} today") == f"push with {MARK} today"


@pytest.mark.parametrize("token", ["ghp_" + BODY, "sk_live_" + BODY, "sk-proj-" + BODY])
def test_a_token_goes_from_the_end_of_an_identifier(token):
    assert redact(f"push_with_{token}") == f"push_with_{MARK}"


@pytest.mark.parametrize("secret", ["hunter22", "S3cr3t/P@ss+w0rd", BODY])
@pytest.mark.parametrize("setting", SETTINGS)
def test_a_secret_is_known_by_its_setting(setting, secret):
    cleaned = redact(setting.format(secret))
    assert secret not in cleaned
    assert MARK in cleaned
    assert find_secrets(setting.format(secret))
    assert find_secrets(cleaned) == []


@pytest.mark.parametrize("credentials", ["me:swordfish", "me:p@ss/word", ":pw", BODY])
def test_a_url_loses_only_its_credentials(credentials):
    assert redact(f"https://{credentials}@host/a.git") == f"https://{MARK}@host/a.git"


def test_a_quoted_passphrase_goes_whole():
    assert redact('password = "correct horse battery"') == f'password = "{MARK}"'


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays_whole(text):
    assert redact(text) == text
    assert find_secrets(text) == []


def test_secrets_are_reported_by_line_and_kind():
    text = f"fine\r\n{TOKENS[0]}\r\n\r\nhttps://a:b@host"
    assert find_secrets(text) == [(2, "GitHub token"), (4, "credentials in a URL")]


PIECES = [*TOKENS, *SETTINGS, MARK, *"\"' =:@\n", "password", "token", "://", "hunter22", " is "]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map("".join))
def test_redacting_twice_changes_nothing(text):
    once = redact(text)
    assert redact(once) == once
    assert find_secrets(once) == []


def test_nineteen_in_twenty_made_up_secrets_are_caught():
    chance = random.Random(1)
    made = [made_up(shape, chance) for shape in SHAPES * 5]
    missed = [text for text, secret in made if is_left_in(secret, scrub(text))]
    assert len(SHAPES) >= 60
    assert len(missed) <= len(made) / 20, missed


def test_sentences_about_keys_tokens_and_hashes_stay_whole():
    harmless = Path(__file__).with_name("harmless.txt").read_text("utf-8").splitlines()
    assert len(harmless) >= 100
    assert [text for text in harmless if scrub(text) != text or find_secrets(text)] == []


def test_the_scanner_knows_what_the_quick_patterns_do_not():
    text, _ = made_up("sign in with SK<h32> today", random.Random(1))
    assert redact(text) == text
    assert scrub(text) == f"sign in with {MARK} today"
    assert find_secrets(text) == [(1, "Twilio API Key")]


def test_ordinary_text_does_not_load_the_scanner():
    program = "import sys; from vaultbrain.records.redaction import scrub;"
    program += "scrub('fix the token in src/auth/refresh_handler.py');"
    program += "sys.exit('detect_secrets' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_chance_cue_does_not_load_the_judging():
    program = "import sys; from vaultbrain.records.redaction import is_secret_name;"
    program += "is_secret_name('example.test/acme/blog');"
    program += "sys.exit('vaultbrain.records.secret_values' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_generated_id_or_a_signature_is_no_secret():
    generated, _ = made_up("<a40>", random.Random(1))
    assert redact(generated) == MARK
    assert (is_secret_name(generated), find_secrets(generated)) == (False, [])
    assert is_secret_name(TOKENS[0])


def test_each_made_up_setting_is_caught_at_least_once():
    chance = random.Random(2)
    tries = {shape: [made_up(shape, chance) for _ in range(3)] for shape in SHAPES if " " in shape}
    left = [s for s, made in tries.items() if all(is_left_in(k, scrub(text)) for text, k in made)]
    assert left == []


@pytest.mark.parametrize("shape", ["acme-{}", "zq-live-{}", "prod-{}", "acme-{}-us2", "`tv-{}`."])
@pytest.mark.parametrize("length", [32, 40, 64])
def test_hex_behind_an_unknown_dashed_prefix_is_a_key(shape, length):
    digits = random.Random(length).randbytes(length // 2).hex()
    text = f"call it with {shape.format(digits)} from now on"
    assert digits[:16] not in redact(text)
    assert find_secrets(text)
