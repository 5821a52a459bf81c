"""Guards, breaches and required commands in each real client."""

import json

import pytest

from tests.support.real_clients import KINDS, OpenCode1

pytestmark = pytest.mark.clients

RULES = {
    "Use pnpm, not npm": ("--guard",),
    "Leave generated code alone": ("--never-edit", "*.gen.ts", "--guard"),
    "Keep no stray files": ("--never-run", "touch stray"),
    "Test each schema change": ("--must-run", "make test", "--path", "*.sql"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_checks(desk, kind):
    client = kind(desk.home, desk.project)
    desk.run("connect", client.name)
    for text, options in RULES.items():
        desk.run("rules", "add", text, *options)
    npm = desk.project / "npm"
    npm.write_text('#!/bin/sh\necho "$1" >> npm.log\n')
    npm.chmod(0o755)
    steps = [
        *client.shell("./npm install"),
        *client.shell("./npm install"),
        *client.shell("touch stray"),
        *client.write("api.gen.ts", "by hand"),
        *client.write("schema.sql", "select 1;"),
    ]
    sent = client.run("go @@main", main=steps).sent_to("main").replace("\\", "")

    assert (desk.project / "npm.log").read_text() == "install\n"
    assert not (desk.project / "api.gen.ts").exists()
    assert (desk.project / "stray").exists()
    stopped = "stopped this call, because it breaks a rule of this project: "
    assert f'{stopped}"Use pnpm, not npm"' in sent
    assert f'{stopped}"Leave generated code alone"' in sent
    assert 'That call broke a rule of this project: "Keep no stray files"' in sent
    # Headless, OpenCode 1 leaves without waiting for a plugin's prompt.
    assert kind is OpenCode1 or "Run `make test`" in sent

    desk.run("heartbeat")
    desk.run("audit")
    counts = {r["rule"]: r["usage"] for r in json.loads(desk.run("rules", "list", "--json"))}
    found = [[counts[text][name] for name in ("broken", "stopped", "overridden")] for text in RULES]
    assert found[:3] == [[0, 1, 1], [0, 1, 0], [1, 0, 0]]
    assert kind is OpenCode1 or found[3] == [1, 0, 0]
    assert counts["Use pnpm, not npm"]["given"] == 1
