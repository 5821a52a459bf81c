"""The ordinary things that people do. Each takes the world and one clone."""

import json
import re

from tests.support.simulation.obligations import Slot
from tests.support.vaults import cli, dispatch

NOTES = [f"04_Knowledge/note-{number}.md" for number in range(2)]
NOTE = "".join(f"line{number}: nothing yet\n\n\n" for number in range(2))
_WORDS = [
    a + b + c for a in ("ba", "ko", "mi", "tu") for b in ("dar", "len", "vop") for c in "aeiou"
]


def capture(world, clone):
    name = f"e{world.owed.mark()}"
    event = dispatch(id=name, ts=world.now.isoformat())
    assert cli("capture", vault=clone.path, stdin=json.dumps(event)).returncode == 0
    world.owed.events.add(name)


def add(world, clone):
    _rule_command(world, clone, "add", _sentence(world, ""), "--project", "shop")


def edit(world, clone):
    if rule := _some_rule(world, clone):
        mark, file = world.owed.mark(), f"{rule['id']}.md"
        if world.chance.random() < 0.5:
            _rule_command(world, clone, "edit", rule["id"], _sentence(world, mark))
            world.owed.edited(mark, Slot(file, "rule"), rule["rule"], by_event=True)
        else:
            _rule_command(world, clone, "edit", rule["id"], "--tag", f"t-{mark}")
            world.owed.edited(mark, Slot(file, "tags"), str(rule["tags"]), by_event=True)


def reinforce(world, clone):
    if rule := _some_rule(world, clone):
        _rule_command(world, clone, "reinforce", rule["id"])


def undo(world, clone):
    if rule := _some_rule(world, clone):
        _rule_command(world, clone, "undo", rule["id"], may_refuse="nothing left to undo")


def hand_edit(world, clone):
    learned = clone.path / "05_Auto_Learning"
    records = sorted([*learned.glob("rules/**/inst-*.md"), *learned.glob("instincts/*/*/*.md")])
    others = [clone.path / name for name in (*NOTES, "vaultbrain.yaml")]
    file = world.chance.choice(records if records and world.chance.random() < 0.6 else others)
    _edit_file(world, clone, file)


def commit(world, clone):
    clone.commit_edits()


def amend(world, clone):
    if not clone.git("branch", "-r", "--contains", "HEAD"):
        hand_edit(world, clone)
        clone.commit_edits("--amend", "--no-edit")
    elif clone.online and "Vaultbrain-Run" in clone.git("log", "-1", "--format=%B"):
        hand_edit(world, clone)
        clone.commit_edits("--amend", "--no-edit")
        clone.run("sync")  # The run had been pushed, so Git alone would now hold it twice.


def squash(world, clone):
    if (base := clone.git("merge-base", "HEAD", "origin/main")) != clone.git("rev-parse", "HEAD"):
        clone.commit_edits()
        clone.git("reset", "--soft", base)
        # The hook refuses a person's commit of what a run wrote, so this person skips it.
        clone.git("commit", "--no-verify", "--allow-empty", "-m", "Everything")


def pull(world, clone):
    clone.commit_edits()
    if not clone.git("pull", "--no-rebase", "--no-edit", check=False).returncode:
        return
    if not (conflicts := clone.git("diff", "--name-only", "--diff-filter=U").split()):
        assert not clone.online
    elif set(conflicts) <= {*NOTES, "vaultbrain.yaml"}:
        for path in conflicts:
            _settle_lines(world, clone.path / path)
        checked = clone.commit("-m", "Settle")
        assert checked.returncode == 0, checked.stdout + checked.stderr
        world.counts["merges settled by hand"] += 1
    else:
        _give_up(world, clone, "merge")


def cross(world, clone):
    """Two people edit one note at once, which chance alone seldom brings about."""
    note = world.chance.choice(NOTES)
    clone.run("sync")
    world.curator.run("sync")
    for each in (world.curator, clone):
        _edit_file(world, each, each.path / note)
        each.commit_edits()
    world.curator.git("push")
    pull(world, clone)


def rebase(world, clone):
    clone.commit_edits()
    # Git's rebase drops what was done inside a merge commit, whatever the repository holds.
    if not clone.git("rev-list", "--merges", "origin/main..HEAD"):
        stopped = clone.git("pull", "--rebase", check=False).returncode
        if stopped and clone.online:
            _give_up(world, clone, "rebase")


def push(world, clone):
    clone.git("push", check=False)


def stash(world, clone):
    if clone.stashed:
        unstash(world, clone)
    elif clone.uncommitted and "No local changes" not in clone.git("stash", "-u"):
        clone.stashed, clone.uncommitted = clone.uncommitted, []


def unstash(world, clone):
    if not clone.stashed:
        return
    clone.commit_edits()
    # Git's own conflict, or its merge of lines has written a key twice. A person sees either.
    stopped = clone.git("stash", "pop", check=False).returncode
    if stopped or "twice" in cli("validate", vault=clone.path).stdout:
        clone.git("reset", "--hard")
        clone.git("stash", "drop", check=bool(stopped))
        world.owed.given_up(clone.stashed)
        world.counts["stashes given up"] += 1
    else:
        clone.uncommitted = clone.stashed
    clone.stashed = []


def offline(world, clone):
    clone.go_offline() if clone.online and world.chance.random() < 0.5 else clone.go_online()


def sync(world, clone):
    clone.run("sync")


def heartbeat(world, clone):
    clone.run("heartbeat")


def curate(world, clone):
    (world.curator if world.team else clone).run("heartbeat", "--push")


def get_killed(world, clone):
    command = world.chance.choice([["sync"], ["heartbeat"], ["heartbeat", "--push"]])
    victim = world.curator if world.team and "--push" in command else clone
    victim.run_and_get_killed(*command)


def clone_again(world, clone):
    world.hand_over(clone)
    clone.join()


WEIGHTS = {
    capture: 8,
    add: 8,
    edit: 8,
    reinforce: 3,
    undo: 3,
    hand_edit: 20,
    commit: 9,
    amend: 6,
    squash: 1,
    pull: 5,
    rebase: 5,
    push: 8,
    stash: 5,
    offline: 4,
    sync: 7,
    heartbeat: 4,
    curate: 4,
    get_killed: 3,
    cross: 1.5,
    clone_again: 0.5,
}


def _sentence(world, mark):
    return " ".join(["Put", *world.chance.sample(_WORDS, 4), mark]).strip()


def _some_rule(world, clone):
    rules = clone.run("rules", "list", "--project", "shop")
    return world.chance.choice(rules) if rules else None


def _rule_command(world, clone, *args, may_refuse=None):
    done = cli("rules", *args, "--json", vault=clone.path)
    assert done.returncode == 0 or (may_refuse and may_refuse in done.stderr), done.stderr
    if (spool := clone.path / "06_Activity_Feed/live.jsonl").exists():
        world.owed.events.update(json.loads(line)["id"] for line in spool.read_text().splitlines())


def _edit_file(world, clone, file):
    mark, text = world.owed.mark(), file.read_text(encoding="utf-8")
    place, pattern, written = world.chance.choice(_places(world, file, mark))
    found = re.search(pattern, text, re.MULTILINE)
    if found:
        text = text[: found.start()] + written + text[found.end() :]
    else:
        text = text.replace("\n---\n", f"\n{written}\n---\n", 1)
    file.write_text(text, encoding="utf-8")
    world.owed.edited(mark, Slot(file.name, place), found[0] if found else "")
    clone.uncommitted.append(mark)


def _places(world, file, mark):
    """Each is a slot's name, a pattern for what it holds, and what to write there."""
    if file.name == "vaultbrain.yaml":
        return [
            (key, rf"^{key}: \d+", f"{key}: {mark}") for key in ("context_budget", "stale_days")
        ]
    if file.parent.name == "04_Knowledge":
        return [(f"line{n}", rf"^line{n}: .*", f"line{n}: {mark}") for n in range(2)]
    places = [(key, rf"^{key}: .*", f"{key}: team {mark}") for key in ("owner", "reviewer")]
    places.append(("comment", r"^# see .*", f"# see {mark}"))
    places.append(("body", r"(?:\nWhy: .*\n)?\Z", f"\nWhy: {mark}.\n"))
    if file.name.startswith("inst-"):
        places.append(("rule", r"^rule: .*", f"rule: {_sentence(world, mark)}"))
    return places


def _settle_lines(world, file):
    sides = r"(?ms)^<{7} [^\n]*\n(.*?)^={7}\n(.*?)^>{7} [^\n]*\n"
    file.write_text(re.sub(sides, lambda hunk: _both(world, hunk[1], hunk[2]), file.read_text()))
    world.owed.clashes.add(file.name)


def _both(world, mine, theirs):
    """Git may join neighbouring conflicts, and a person looks at each line."""
    pairs = zip(mine.splitlines(keepends=True), theirs.splitlines(keepends=True), strict=True)
    return "".join(
        world.chance.choice(pair) if "nothing" not in str(pair) else min(pair) for pair in pairs
    )


def _give_up(world, clone, operation):
    """Do what `sync` says to in the middle of a merge or a rebase."""
    said = cli("sync", vault=clone.path).stderr
    assert f"`git {operation} --abort`" in said and "`vaultbrain sync`" in said, said
    clone.git(operation, "--abort")
    clone.run("sync")
    world.counts[f"cure: {operation} --abort"] += 1
