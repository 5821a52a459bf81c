"""The shapes that earlier releases of the clients stored, and files in a bad state."""

import json
import random
import sqlite3
import tracemalloc

import pytest
import zstandard

from tests.support import vaults
from tests.support.stored_sessions import REFUSED, claude_session, ran, tool, user, write_lines
from vaultbrain.clients import stored
from vaultbrain.clients.history.reading import History, has_history
from vaultbrain.clients.history.survey import of_sessions
from vaultbrain.clients.stored import Called, Said
from vaultbrain.errors import VaultError
from vaultbrain.store.projects import identify


def history(desk, *paths):
    return History(identify(desk.project), paths)


def said(entries):
    return [entry.text for entry in entries if isinstance(entry, Said)]


def commands(entries):
    calls = (entry.call for entry in entries if isinstance(entry, Called))
    return [(call.command, call.exit_code, call.output) for call in calls if call.command]


def queued(prompt, **marks):
    return {
        "type": "attachment",
        "attachment": {"type": "queued_command", "prompt": prompt} | marks,
    }


def test_only_what_a_person_typed_into_claude_code_is_a_prompt(bare_desk):
    editor = {"type": "text", "text": "<ide_selection>never eval</ide_selection>"}
    older_refusal = f"{REFUSED}To tell you how to proceed, the user said:\nsix"
    claude_session(
        bare_desk.home,
        bare_desk.project,
        user("one", promptSource="typed", origin={"kind": "human"}),
        user([editor, {"type": "image"}, {"type": "text", "text": "two"}]),
        "<system-reminder>be brief</system-reminder>\nthree",
        queued("four", commandMode="prompt"),
        tool("Bash", {"command": "npm i"}, REFUSED, error=True, userFeedback="five"),
        tool("Task", {}, f"{older_refusal}\n\nNote: The user's next message may", error=True),
        "<b>seven</b>",
        tool("Bash", {"command": "cat log"}, older_refusal),
        tool("Bash", {"command": "npm i"}, f"{REFUSED}STOP what you are doing", error=True),
        queued("done", commandMode="task-notification"),
        queued("hello", origin={"kind": "peer"}),
        user("nightly", promptSource="system"),
        *(user("own", **{mark: True}) for mark in ("isMeta", "isSidechain", "isCompactSummary")),
        "<command-message>tidy</command-message>\n<command-args>src</command-args>",
        "<bash-input>ls</bash-input>",
        "[Request interrupted by user for tool use]",
        "This session is being continued from a previous conversation that ran out of context",
    )
    expected = ["one", "two", "three", "four", "five", "six", "<b>seven</b>"]
    assert said(history(bare_desk)) == expected


def test_a_command_has_an_exit_code_only_if_it_ran_to_its_end(bare_desk):
    claude_session(
        bare_desk.home,
        bare_desk.project,
        ran("a"),
        ran("b", "boom"),
        tool("Bash", {"command": "c"}, "old boom", error=True),
        tool("Bash", {"command": "d"}, REFUSED, error=True),
        tool("Bash", {"command": "e"}, toolUseResult={"backgroundTaskId": "b1"}),
        ran("f")[0],
    )
    assert commands(history(bare_desk)) == [
        *[("a", 0, "fine"), ("b", 1, "boom"), ("c", 1, "old boom")],
        *[("d", None, REFUSED), ("e", None, ""), ("f", None, "")],
    ]


def test_sessions_count_from_any_clone_and_from_no_other_project(bare_desk, tmp_path, monkeypatch):
    home, clone, other = bare_desk.home, tmp_path / "clone", tmp_path / "my-shop"
    for folder, name in ((clone, "shop"), (other, "blog")):
        vaults.git(tmp_path, "init", str(folder))
        vaults.git(folder, "remote", "add", "origin", f"https://github.com/acme/{name}")
    elsewhere = claude_session(home, other, "another project, whose folder has the same name")
    assert not has_history(identify(bare_desk.project))
    claude_session(home, clone, "a clone")
    claude_session(home, bare_desk.project / "gone", "a deleted folder")
    assert has_history(identify(bare_desk.project))
    assert sorted(said(history(bare_desk))) == ["a clone", "a deleted folder"]
    assert len(said(history(bare_desk, elsewhere))) == 1
    monkeypatch.setenv("VAULTBRAIN_PROJECT", "shop")
    assert said(history(bare_desk)) == ["a deleted folder"]


def test_a_resumed_session_repeats_nothing_and_a_deleted_one_leaves_its_prompts(bare_desk):
    home, project = bare_desk.home, bare_desk.project
    earlier = [user("first"), *ran("make")]
    kept = claude_session(home, project, earlier)
    claude_session(home, project, earlier, "second")
    listed = [("first", kept.stem), ("long ago", "deleted"), ("/clear", "deleted")]
    basics = {"timestamp": 1_780_000_000_000, "project": str(project)}
    lines = [basics | {"display": text, "sessionId": name} for text, name in listed]
    write_lines(home / ".claude" / "history.jsonl", lines)
    entries = list(history(bare_desk))
    assert sorted(said(entries)) == ["first", "long ago", "second"]
    assert len(commands(entries)) == 1


def test_bad_lines_are_skipped_and_counted(bare_desk, monkeypatch):
    monkeypatch.setattr(stored, "LONGEST_LINE", 4000)
    path = claude_session(bare_desk.home, bare_desk.project, "one", "x" * 9000, "two")
    bad = [b"[1]", b'{"type":"new"}', b'{"type":"user","message":7}', b"\xff", b"[" * 3000, b'{"ty']
    data = path.read_bytes().replace(b"\n", b"\r\n\r\n") + b"\n".join(bad)
    path.write_bytes(b"\xef\xbb\xbf" + data)
    read = history(bare_desk)
    assert (said(read), read.sessions, read.skipped) == (["one", "two"], 1, 7)


def test_a_named_path_that_is_no_session_is_reported(bare_desk, tmp_path):
    with pytest.raises(VaultError, match="does not exist"):
        list(history(bare_desk, tmp_path / "typo"))
    (tmp_path / "torn.db").write_bytes(b"SQLite format 3\0 and no more")
    (tmp_path / "other.jsonl").write_text('{"a": 1}\n')
    read = history(bare_desk, tmp_path)
    assert list(read) == []
    assert [("no session" in w, "cannot read" in w) for w in read.warnings] == [(1, 0), (0, 1)]


def codex_call(name, given, output):
    call = {"type": "function_call", "name": name, "arguments": json.dumps(given), "call_id": name}
    return [call, {"type": "function_call_output", "call_id": name, "output": output}]


def codex_message(text):
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def test_each_generation_of_codex_rollouts_is_read(bare_desk):
    folder, project = bare_desk.home / ".codex", str(bare_desk.project)
    as_json = json.dumps({"output": "no", "metadata": {"exit_code": 2}})
    bare = [
        {"id": "bare", "instructions": None},
        {"record_type": "state"},
        codex_message(f"<environment_context><cwd>{project}</cwd></environment_context>"),
        codex_message("one"),
        *codex_call("shell", {"command": ["bash", "-lc", "make all"]}, as_json),
    ]
    write_lines(folder / "sessions" / "rollout-1.jsonl", bare)
    meta = {"id": "events", "cwd": "/gone", "git": {"repository_url": "git@github.com:acme/shop"}}
    asked = "# Context from my IDE setup:\n## Open tabs:\n\n## My request for Codex:\ntwo"
    items = [
        codex_message("# AGENTS.md instructions"),
        *codex_call("shell_command", {"command": "ls"}, "Exit code: 0\nOutput:\nExit code: 3"),
    ]
    events = [
        {"type": "session_meta", "payload": meta},
        {"type": "event_msg", "payload": {"type": "user_message", "message": asked}},
        *({"type": "response_item", "payload": item} for item in items),
    ]
    plain = write_lines(folder / "sessions" / "rollout-2.jsonl", events)
    plain.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(plain.read_bytes()))
    events[0] = {"type": "session_meta", "payload": meta | {"id": "b", "source": {"subagent": 1}}}
    write_lines(plain, events[:2])
    read = history(bare_desk)
    entries = list(read)
    assert (said(entries), read.skipped) == (["one", "two"], 0)
    assert commands(entries) == [("make all", 2, "no"), ("ls", 0, "Exit code: 3")]


def test_opencode_gives_refusals_and_no_expanded_command(bare_desk):
    project = bare_desk.project
    settings = '{/* mine */ "command": {"t": {"template": "Never skip $1.\\nRun !`ls` first"}}}'
    (project / "opencode.jsonc").write_text(settings)
    refused = "The user rejected permission to use this tool call with the following feedback: two"
    parts = [
        ("user", {"type": "text", "text": '"a" or "b"'}),
        ("user", {"type": "text", "text": "Never skip tests.\nRun a.txt first"}),
        ("user", {"type": "text", "text": "Continue", "synthetic": True}),
        (
            "assistant",
            {"type": "tool", "tool": "x", "state": {"status": "error", "error": refused}},
        ),
        ("assistant", {"type": "tool"}),
    ]
    path = bare_desk.home / "copy.db"
    with sqlite3.connect(path) as database:
        database.executescript(
            "CREATE TABLE session (id, parent_id, directory, time_created);"
            "CREATE TABLE message (id, session_id, time_created, data);"
            "CREATE TABLE part (id, message_id, time_created, data);"
        )
        database.execute("INSERT INTO session VALUES ('s', NULL, ?, 0)", (str(project),))
        for n, (role, part) in enumerate(parts):
            role = json.dumps({"role": role})
            database.execute("INSERT INTO message VALUES (?, 's', 0, ?)", (n, role))
            database.execute("INSERT INTO part VALUES (?, ?, 0, ?)", (n, n, json.dumps(part)))
    read = history(bare_desk, path)
    assert (said(read), read.skipped) == (['"a" or "b"', "two"], 1)


def damaged(value, chance):
    if chance.random() < 0.04:
        return chance.choice([None, 7, "", "\0", "\ud800", [], [1], {}, {"a": None}, True])
    if isinstance(value, dict):
        return {key: damaged(child, chance) for key, child in value.items()}
    return [damaged(child, chance) for child in value] if isinstance(value, list) else value


def test_no_damage_to_a_line_stops_the_reading(bare_desk):
    chance, home, project = random.Random(1), bare_desk.home, str(bare_desk.project)
    claude = [user("never use npm"), queued("x"), *ran("npm i", "no"), *ran("pnpm i")]
    claude = [record | {"cwd": project, "sessionId": "s"} for record in claude]
    ended = {"type": "CommandExecution", "id": "c", "command": ["ls"], "exit_code": 1}
    codex = [
        {"type": "session_meta", "payload": {"id": "s", "cwd": project}},
        {"type": "event_msg", "payload": {"type": "user_message", "message": "never use npm"}},
        {"type": "event_msg", "payload": {"item": ended | {"aggregated_output": "no"}}},
        *codex_call("shell", {"command": ["ls"]}, "Exit code: 1\nOutput:\nno"),
    ]
    for number in range(150):
        for folder, records in ((".claude/projects/p", claude), (".codex/sessions", codex)):
            write_lines(home / folder / f"{number}.jsonl", [damaged(r, chance) for r in records])
    survey = of_sessions(history(bare_desk))
    assert min(survey.totals["prompts"], survey.totals["skipped"]) > 10
    assert survey.offers


def test_memory_does_not_grow_with_the_prompts_calls_and_repairs(bare_desk):
    def peak(turns):
        parts = []
        for n in range(turns):
            failed = ran(f"python a{n}.py", "python: command not found")
            parts += [f"fix bug {n}", failed, ran(f"python3 a{n}.py")]
        path = claude_session(bare_desk.home, bare_desk.project, *parts)
        tracemalloc.start()
        try:
            assert of_sessions(history(bare_desk, path)).totals["prompts"] == turns
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # Loads modules, and compiles patterns.
    assert peak(200) - peak(50) < 100_000
