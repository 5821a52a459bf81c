"""What the real clients send their model: each rule once, from its file or from a hook."""

import json

import pytest

from tests.support.real_clients import KINDS, write

pytestmark = pytest.mark.clients
FILES = {
    "AGENTS.md": "- Use agents-file-rule\n",
    "CLAUDE.md": "- Use claude-file-rule\n\n@docs/more.md\n",
    "GEMINI.md": "- Use gemini-file-rule\n",
    "docs/more.md": "- Use included-rule\n",
    "web/AGENTS.md": "- Use nested-rule\n",
    ".cursor/rules/a.mdc": "---\nalwaysApply: true\n---\n- Use cursor-rule\n",
    "web/a.txt": "a\n",
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_rule_reaches_the_model_once(desk, kind):
    client = kind(desk.home, desk.project)
    desk.run("connect", client.name)
    for name, text in FILES.items():
        write(desk.project / name, text)
    desk.run("import")
    desk.run("rules", "add", "Use block-rule")
    desk.run("export", "--format", "block")
    waiting = ["Hash passwords with prompt-rule", "Run `make test` with command-rule"]
    entries = [f"第{n}条：" + "提交之前必须运行全部测试" * 8 for n in range(41)]
    entries += [{"rule": text + " ." * 150, "confidence": 0.4} for text in waiting]
    entries += [{"rule": "Use path-rule" + " ." * 150, "paths": ["{web,api}/*.css"]}]
    write(file := desk.home / "in.json", json.dumps({"instincts": entries}))
    desk.run("import", file)

    steps = client.read("web/a.txt") + client.shell("make test") + client.write("web/b.css", "b")
    client.run("Hash the passwords @@first", first=steps)
    run = client.resume("Hash the passwords again @@second", second=client.shell("make test"))
    sent = max((json.dumps(request, ensure_ascii=False) for request in run.requests), key=len)
    names = ["agents-file", "claude-file", "gemini-file", "included", "cursor", "block"]
    counts = {name: sent.count(f"{name}-rule") for name in (*names, "prompt", "command", "path")}
    assert counts == dict.fromkeys(counts, 1)
    assert sent.count("nested-rule") <= 1
    given = sent.count("条：")
    assert 20 < given < 41 and sent.count("全部测试") == given * 8
