"""Whatever happens to the cache's file, commands and hooks give what they gave before."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.desk import PROJECT, ClaudeSession, denial, told_model
from vaultbrain.rules import indexing
from vaultbrain.store.reader import Reader

PAGE = 4096
PNPM = "Use pnpm, not npm"
FILLINGS = {
    "zeros": bytes,
    "junk": random.Random(1).randbytes,
    "letters": lambda size: b"x" * size,
}


@pytest.fixture
def cache(desk):
    """The file, filled. One rule is long enough to spill over several pages."""
    desk.run("rules", "add", PNPM, "--guard")
    paths = [f"src/{'deep/' * 30}{number}/**" for number in range(40)]
    rules = [{"rule": "Keep fixtures small", "paths": paths}, {"rule": "Hash with bcrypt"}]
    (desk.home / "in.json").write_text(json.dumps({"instincts": rules}))
    desk.run("import", desk.home / "in.json")
    desk.run("heartbeat")
    read(desk)
    (file,) = desk.vault.glob(".git/vaultbrain/cache/records-*.sqlite")
    return file


def read(desk, meanwhile=lambda: None):
    with Reader(desk.vault) as reader, indexing.current(reader, PROJECT, (), None) as index:
        meanwhile()
        return (
            reader.records("rule"),
            [entry.line for entry in index.entries()],
            index.scores(["bcrypt"]),
            index.cued_by({"command": "npm install"}),
        )


def overwrite(file, at, data):
    with open(file, "r+b") as stream:
        stream.seek(at)
        stream.write(data)


@pytest.mark.parametrize("filling", FILLINGS)
@pytest.mark.slow
def test_any_one_page_may_be_lost(desk, cache, filling):
    whole, expected = cache.read_bytes(), read(desk)
    assert all(expected) and len(json.dumps(expected[0])) > PAGE
    for at in range(0, len(whole), PAGE):
        cache.write_bytes(whole)
        overwrite(cache, at, FILLINGS[filling](PAGE))
        assert read(desk) == expected, at


def test_the_file_may_be_cut_short_or_spoiled_between_two_queries(desk, cache):
    whole, expected = cache.read_bytes(), read(desk)
    for at in (0, 50, PAGE, len(whole) // 2 + 1, len(whole) - PAGE):
        rests = [b"", *(filling(len(whole) - at) for filling in FILLINGS.values())]
        for spoiled in (whole[:at] + rest for rest in rests):
            cache.write_bytes(whole)
            assert read(desk, lambda data=spoiled: cache.write_bytes(data)) == expected
        cache.write_bytes(whole[:at])
        assert read(desk) == expected


def test_commands_and_hooks_heal_it(desk, cache, claude):
    def damaged():
        half = cache.stat().st_size // 2 // PAGE * PAGE
        overwrite(cache, PAGE, bytes(half))

    for command in (["rules", "add", "Sign commits"], ["heartbeat"], ["rules", "list"]):
        damaged()
        desk.run(*command)
    damaged()
    assert "Traceback" not in desk.run("doctor", code=None)
    damaged()
    assert "Sign commits" in told_model(claude.hook("SessionStart"))
    damaged()
    assert PNPM in denial(claude.before("Bash", command="npm install"))


def test_hooks_that_find_it_damaged_together_each_hold_the_guard(desk, cache):
    def call(number):
        return denial(ClaudeSession(desk, str(number)).before("Bash", command="npm install"))

    overwrite(cache, PAGE, bytes(cache.stat().st_size - PAGE))
    with ThreadPoolExecutor(4) as pool:
        assert all(PNPM in answer for answer in pool.map(call, range(4)))


def test_a_cache_that_cannot_be_written_is_kept_in_memory(desk, cache):
    expected = read(desk)
    shutil.rmtree(cache.parent)
    cache.parent.touch()
    assert read(desk) == expected


def test_what_an_earlier_release_cached_is_removed(desk, cache):
    cache.unlink()
    old = ["records-0.2.1.sqlite", "rules/1.index", "checks/1.bin", "experience.json"]
    for name in (*old, "spool.events", "dashboard.html"):
        (cache.parent / name).parent.mkdir(exist_ok=True)
        (cache.parent / name).touch()
    read(desk)
    assert {file.name for file in cache.parent.iterdir()} == {cache.name, "dashboard.html"}
