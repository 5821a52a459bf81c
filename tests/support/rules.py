"""Driving the `rules` commands from tests."""

from datetime import timedelta

from tests.support.vaults import START, cli, cli_json

PNPM, NPM = "Use pnpm, not npm", "Use npm, not pnpm"


def day(number):
    return START + timedelta(days=number)


def add(vault, text=PNPM, *options, project="shop"):
    return cli_json("rules", "add", text, "--project", project, *options, vault=vault)


def run(vault, *args):
    return cli_json("rules", *args, vault=vault)


def listed(vault, *options):
    """The rules by their sentence."""
    return {rule["rule"]: rule for rule in run(vault, "list", *options)}


def confidences(vault, *options):
    return {text: rule["confidence"] for text, rule in listed(vault, *options).items()}


def told(vault, project="shop", *options, cwd=None):
    context = cli_json("context", "--project", project, *options, vault=vault, cwd=cwd)
    return [rule["rule"] for rule in context["rules"]]


def curate(vault, command="heartbeat"):
    """Run a heartbeat, which must change nothing that a reader sees, and pass the audit."""
    before = confidences(vault)
    report = cli_json(command, vault=vault)
    assert command != "heartbeat" or confidences(vault) == before
    audit = cli("audit", vault=vault)
    assert audit.returncode == 0, audit.stdout + audit.stderr
    return report


def refusal(vault, *args):
    done = cli(*args, vault=vault)
    assert done.returncode == 1, done.stdout
    return done.stdout + done.stderr
