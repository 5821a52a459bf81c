"""Where each kind of file lives, as paths from the vault's root."""

import os

POLICY = "vaultbrain.yaml"
INBOX = "00_Inbox"
KNOWLEDGE = "04_Knowledge"
LEARNING = "05_Auto_Learning"
INSTINCTS = f"{LEARNING}/instincts"
RULES = f"{LEARNING}/rules"
EXPERIENCE = f"{LEARNING}/experience"
EPISODES = f"{LEARNING}/episodes"
PATTERNS = f"{LEARNING}/patterns"
METRICS = f"{LEARNING}/metrics"
FEED = "06_Activity_Feed"
SPOOL = f"{FEED}/live.jsonl"
LEDGER = f"{FEED}/ledger"
RUNS = f"{FEED}/runs"
INDEX = f"{FEED}/index"
STATE = f"{FEED}/state"
VAULT_STATE = f"{STATE}/vault.json"
AGENT_STATE = f"{STATE}/agents"
WINDOWS = f"{STATE}/windows"
REVIEWS = "07_Reviews"

SEED, EMPIRICAL, ARCHIVE = "seed", "empirical", "_archive"

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def within(path: str, folder: str) -> bool:
    return path.startswith(folder + "/")


def kind_of(path: str) -> str | None:
    """Name the kind of Markdown record that a path holds: `instinct`, `rule` or `pattern`."""
    if not path.lower().endswith(".md") or path.lower().endswith("/readme.md"):
        return None
    if within(path, INSTINCTS):
        return "instinct" if path.count("/") >= 3 else None
    if within(path, RULES):
        return "rule"
    if within(path, PATTERNS) and path.rpartition("/")[2].startswith("chain-"):
        return "pattern"
    return None


def stem(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def segment_path(name: str) -> str:
    return f"{LEDGER}/{name[:2]}/{name}.jsonl"


def manifest_path(run: int) -> str:
    return f"{RUNS}/{run // 1000:04}/{run:07}.json"


def proposal_path(proposal_id: str) -> str:
    return f"{REVIEWS}/proposals/{proposal_id[2:4]}/{proposal_id}.json"


def outcome_path(proposal_id: str, result: str) -> str:
    return f"{REVIEWS}/outcomes/{proposal_id[2:4]}/{proposal_id}.{result}.json"


def resource_dir(name: str) -> str:
    """Locate `hooks`, `schemas` or `vault-template`, in an installed wheel or in a checkout."""
    installed = os.path.join(_PACKAGE, "_data", name)
    return installed if os.path.isdir(installed) else os.path.join(os.path.dirname(_PACKAGE), name)


def hook_text(name: str) -> str:
    with open(os.path.join(resource_dir("hooks"), name), encoding="utf-8") as file:
        return file.read()
