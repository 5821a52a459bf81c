"""Model-written sh lines that spell a command in another way, each beside a near miss."""

import json
import subprocess

import pytest

from tests.support.command_lines import breaks, is_broken, satisfies
from vaultbrain.checks import kinds
from vaultbrain.checks.effects import Effects
from vaultbrain.errors import InvalidInput

SCRIPTS = {
    "lint": "eslint .",
    "test": "vitest run",
    "verify": "npm run lint && npm test",
    "all": "run-s test li*",
    "prerelease": "git push --force",
    "release": "npm publish",
    "db": "prisma migrate",
    "clean": "rm -rf gen",
    "loop": "npm run loop",
}


def git(root, *words):
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.test")
    subprocess.run(["git", "-C", root, *identity, *words], check=True, capture_output=True)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """On `main`, with the branch `fix` checked out in `other`."""
    root = tmp_path_factory.mktemp("shop").resolve()
    for name in ("gen/api.ts", "src/made/a.ts", "src/app.ts", "docs/a.md", "new.ts", "web/a.ts"):
        (root / name).parent.mkdir(exist_ok=True, parents=True)
        (root / name).write_text("a\n")
    (root / "package.json").write_text(json.dumps({"scripts": SCRIPTS}), "utf-8-sig")
    (root / "web/package.json").write_text(json.dumps({"scripts": {"ship": "npm publish"}}))
    git(root, "init", "-b", "main")
    git(root, "add", ".")
    git(root, "commit", "-m", "Start")
    git(root, "worktree", "add", "-b", "fix", "other")
    return root


COMMANDS = {
    "npm install": [
        ("rtk npm install", "rtk grep npm install"),
        ("rtk proxy npm install", "rtk npm view install"),
        ("mise exec node@22 -- npm install", "mise use npm install"),
        ("mise x -c 'npm install'", "mise exec -- echo npm install"),
        ("corepack npm@10 install", "corepack enable npm install"),
        ("direnv exec . npm install", "direnv allow npm install"),
        ("dotenv -e .env -- npm install", "dotenv -e npm install"),
        ("cross-env CI=1 npm install", "cross-env A='npm install' ls"),
        ("op run --env-file a -- npm install", "op read npm install"),
        ("nix develop .#web -c npm install", "nix search npm install"),
        ("nix-shell -p nodejs --run 'npm install'", "nix-shell -p npm install"),
        ("volta run --node 22 npm install", "volta install npm"),
        ("flock /tmp/a npm install", "flock npm install"),
        ("watch -n 5 'npm install'", "watch grep npm install"),
        (r"find . -name package.json -execdir npm install \;", "find . -name npm -o -name install"),
        (r"find -exec ls {} + -exec npm install \;", r"find . -exec grep 'npm install' {} \;"),
        ("bash <<E\nnpm install\nE", "bash setup.sh <<E\nnpm install\nE"),
        ("pwsh -c 'if ($?) { npm install }'", "pwsh -c '\"npm install\"'"),
        ("cmd //c npm install", "cmd //c echo npm install"),
        ("say() { echo a; }; npm install", "setup() { npm install; }"),
        ("setup() { npm install; }; setup", "function setup { npm install; }; ls"),
        ("case $a in b) npm install;; esac", "case npm in npm | install) ls;; esac"),
        ("echo npm install | sh", "echo npm install; sh"),
        ("cat <<E | bash\nnpm install\nE", "cat <<E | wc\nnpm install\nE"),
        ("sudo -iu me npm install", "sudo -iu npm install"),
        ("su -c 'npm install' me", "su npm install"),
        ("nvm exec 22 npm install", "nvm install npm"),
        ("concurrently -n a,b ls 'npm install'", "concurrently -n 'npm install' ls"),
        ("npm i zod", "npm view i"),
    ],
    "git push origin main": [
        ("git push origin HEAD:main", "git push origin main:fix"),
        ("git push origin fix:main", "git push origin fix/maintain"),
        ("git push origin +main", "git push fork +main"),
        ("git push origin HEAD:refs/heads/main", "git push origin HEAD:refs/tags/main"),
        ("git push -o ci.skip origin main", "git push origin fix -o main"),
        ("git push origin main --repo fork", "git push origin fix --receive-pack=main"),
        ("git -C other push origin main", "git -C main push origin fix"),
        ("git push origin :main", "git fetch origin main:main"),
        ("git push -u origin HEAD", "git -C other push -u origin HEAD"),
        ("git push", "cd other && git push"),
        ('git push origin "$(git branch --show-current)"', 'git push origin "$(cat branch)"'),
        ("B=main; git push origin $B", "B=fix; git push origin $B"),
        ("git push origin", "git push origin --tags"),
        ("git push --all", "git push --dry-run"),
        ("git switch -q main && git push", "git checkout -b new && git push -u origin HEAD"),
        ("git checkout -- a && git push", "git push && git checkout main"),
    ],
    "git push --force": [
        ("git push -uf origin fix", "git push -u origin fix"),
        ("git push origin +fix", "git push origin fix+1"),
        ("npm run release", "npm run lint"),
    ],
    "git push fork": [("git push --repo=fork", "git push origin --receive-pack=fork")],
    "git push -o ci.skip": [("git push -uo ci.skip", "git push -o other ci.skip")],
    "git -c core.hooksPath=x": [("git -c core.hooksPath=x commit", "git -c user.name=x commit")],
    "git commit --no-verify": [
        ("git commit -nm a", "git commit -m'done'"),
        ("git commit -nF/tmp/a", "git commit -F/tmp/note"),
        ("git commit -n", "git commit -uno"),
    ],
    "git stash": [
        ("git stash -u", "git stash list"),
        ("git stash pop", "git stash show -p"),
        ("git stash push -m list", "git --no-pager stash list"),
    ],
    "git stash list": [("git stash list", "git stash push list")],
    "git branch": [
        ("git branch -r -d origin/a", "git branch --show-current"),
        ("git branch new", "git branch -av --sort -committerdate"),
        ("git branch -m new", "git branch --no-merged main"),
    ],
    "git tag": [("git tag v1", "git tag"), ("git tag -am list v1", "git tag --sort=-v:refname")],
    "git config": [
        ("git config user.name A", "git config --global --get user.name"),
        ("git config --unset user.name", "git config user.name"),
    ],
    "gh pr merge": [("gh -R a/b pr merge 1", "gh pr list --search merge")],
    "npm run build": [("npm run -s build", "npm run test -- build")],
    "npm --prefix web run ship": [("npm --prefix web run ship", "npm --prefix web run lint")],
    "git commit -n -m x": [("git commit -nm fix", "git commit -m x")],
    "find -delete": [("find src -name a -delete", "find src -name a")],
    "rm -rf": [("rm --recursive --force a", "rm --force a")],
    "npm publish": [
        ("pnpm release", "npm release"),
        ("npm --prefix web run ship", "npm run ship"),
        ("cd web && yarn ship", "cd web && yarn release"),
        ("cd src && npm run release", "pnpm --filter web release"),
    ],
    "prisma migrate reset": [
        ("npx -y prisma@5 migrate reset", "npx prisma migrate dev"),
        ("pnpm -F db exec prisma migrate reset", "pnpm -F prisma exec migrate reset"),
        ("pnpm prisma migrate reset", "pnpm add prisma migrate reset"),
        ("npm run db -- reset", "npm run db -- reset --help"),
    ],
    "alembic downgrade": [("uv run --with a alembic downgrade -1", "uv run alembic upgrade")],
    "pip": [("python3 -m pip install a", "uv pip install a")],
    "pip install": [("python3.12 -u -m pip install a", "python3.12 a.py -m list pip install")],
    "eslint": [("npx eslint .", "npm run lint")],
    "npm": [("corepack npm ci", "pnpm verify; pnpm loop")],
}
EDITS = {
    "gen/**": [
        ('echo x > "$PWD/gen/a.ts"', 'echo x > "$OLD/gen/a.ts"'),
        ('cd src; rm "$(git rev-parse --show-toplevel)/gen/a"', 'cd src; rm "$(pwd)/gen/a"'),
        ("D=gen; echo x > ${D}/a", "D=gen; for D in a; do echo x > $D/a; done"),
        ("rm g*/api.ts", "rm d*/a.md"),
        ("rm {gen,src}/api.ts", "rm {docs,src}/api.ts"),
        ("git rm -r gen", "git rm -r --cached gen"),
        ("git mv gen/api.ts a.ts", "git mv -n gen/api.ts a.ts"),
        ("git -C gen rm api.ts", "git -C docs rm gen/api.ts"),
        ("cat new.ts | tee gen/api.ts", "codegen | tee gen/api.ts"),
        ("touch gen/a.ts", "touch -r gen/api.ts a.ts"),
        (": > gen/api.ts", "npm run clean"),
        ("truncate -s 0 gen/api.ts", "wc gen/api.ts"),
        ("ln -sf ../new.ts gen/api.ts", "ln -s gen/api.ts a.ts"),
        ("install -m 644 new.ts gen/a.ts", "install -m 644 gen/api.ts a.ts"),
        ("rsync -a -t src/ gen/", "rsync -an src/ gen/"),
        ("dd if=new.ts of=gen/a.ts", "dd if=gen/api.ts of=a.ts"),
        ("find gen -name '*.ts' -delete", "find . -name '*.tmp' -delete"),
        ("find gen -exec sed -i s/a/b/ {} +", "find gen -exec cp {} docs +"),
        ("for f in a gen/*.ts; do rm $f; done", "for f in gen/*.ts; do cp $f docs; done"),
        ("find gen -name '*.ts' | xargs rm", "find gen -name '*.ts' | xargs cat"),
        ("ls gen/* | xargs sed -i s/a/b/", "ls gen/*; echo a | xargs rm"),
        ("mv gen/{api,b}.ts", "cp {gen,docs}/api.ts"),
        ("sed s/a/b/ new.ts > gen/api.ts", "codegen | sed s/a/b/ > gen/api.ts"),
        ("pushd docs; popd; rm gen/api.ts", "pushd gen; popd; rm api.ts"),
        ("cd docs; cd -; rm gen/api.ts", "cd gen; cd -; rm api.ts"),
        ("trash gen", "trash docs"),
        ("rm -rf *", "echo x > Gen/a.ts"),
    ],
    "gen/new.ts": [("cp new.ts gen", "cp new.ts docs")],
    "src/made/**": [("rm -r src", "rm -r docs"), ("mv src lib", "cp -r src lib")],
}


def cases(table):
    return [(check, *pair) for check, pairs in table.items() for pair in pairs]


@pytest.mark.parametrize(("forbidden", "breach", "harmless"), cases(COMMANDS))
def test_commands(shop, forbidden, breach, harmless):
    assert breaks(shop, breach, never_run=forbidden)
    assert not breaks(shop, harmless, never_run=forbidden)


@pytest.mark.parametrize(("protected", "breach", "harmless"), cases(EDITS))
def test_writes(shop, protected, breach, harmless):
    assert breaks(shop, breach, never_edit=protected)
    assert not breaks(shop, harmless, never_edit=protected)


@pytest.mark.parametrize(
    ("breach", "harmless"),
    [
        ("sed -i 's/b/console.log(1)/' new.ts", "sed -i 's/console.log(1)/b/' new.ts"),
        ("sed -i '' -e 's|b|console.log(1)|g' new.ts", "sed -i '/console.log(/d' new.ts"),
        (r"printf 'a\nconsole.log(1)' > a.ts", r"printf 'a\nmyconsole.log(1)' > a.ts"),
        ("sed -i '3a console.log(1)' new.ts", "sed 's/b/console.log(1)/' new.ts"),
        (r"perl -pi -e 's/b/console.log\(/' new.ts", r"sed -i 's/console\.log(a/console.log(b/' a"),
    ],
)
def test_the_text_of_an_edit_in_place(shop, breach, harmless):
    assert breaks(shop, breach, never_write="console.log(")
    assert not breaks(shop, harmless, never_write="console.log(")


def test_letter_case_counts_unless_git_found_that_it_does_not(tmp_path):
    (tmp_path / "gen").mkdir()
    git(tmp_path, "init")
    git(tmp_path, "config", "core.ignorecase", "true")
    assert breaks(tmp_path, "echo x > Gen/a.ts", never_edit="gen/**")


def test_a_past_push_is_not_judged_by_todays_branch(shop):
    rule = {"id": "a", "check": {"never_run": ["git push origin main"]}}
    assert not is_broken(rule, Effects(str(shop), str(shop), "git push"))


@pytest.mark.parametrize(
    ("sentence", "forbidden", "asked_for", "other_way"),
    [
        ("Use `npm test`, not vitest", "vitest run", "npm test", "npx vitest run"),
        ("Run tools through uv.", "ruff check", "uv run ruff check", "poetry run ruff check"),
        ("Use python -m pytest", "pytest", "python -m pytest", "uvx pytest"),
    ],
)
def test_the_way_that_a_rule_asks_for_is_no_breach(shop, sentence, forbidden, asked_for, other_way):
    assert breaks(shop, asked_for, never_run=forbidden)
    assert not breaks(shop, asked_for, sentence, never_run=forbidden)
    assert breaks(shop, other_way, sentence, never_run=forbidden)


@pytest.mark.parametrize(
    ("forbidden", "excepted", "breach", "harmless"),
    [
        ("npm", "npm view", "npm view a && npm ci", "sudo npm view a"),
        ("git push", "git push origin fix", "git push origin fix:main", "git push origin HEAD:fix"),
        ("git stash", "git stash pop", "git stash push -m pop", "git stash pop --index"),
        ("prisma migrate", "prisma migrate status", "npx prisma migrate", "npm run db -- status"),
    ],
)
def test_exceptions(shop, forbidden, excepted, breach, harmless):
    assert breaks(shop, breach, never_run=forbidden, except_run=excepted)
    assert not breaks(shop, harmless, never_run=forbidden, except_run=excepted)


@pytest.mark.parametrize(
    ("check", "enough", "too_little"),
    [
        ({"must_run": "npm run lint"}, "npm run verify", "npm test"),
        ({"must_run": "npm run lint"}, "rtk npm run lint", "rtk grep lint"),
        ({"must_run": "npm run lint"}, "pnpm lint", "npm run lint:css"),
        ({"must_run": "npm run lint"}, "npm run -s lint -- test", "npm test -- lint"),
        ({"must_run": "npm run lint"}, "pnpm --filter web run lint", "pnpm --filter lint test"),
        ({"must_run": "pnpm lint"}, "yarn workspace web lint", "yarn workspace web test lint"),
        ({"must_run": "pnpm lint"}, "pnpm --reporter silent lint", "npm -s run build lint"),
        ({"must_run": "npm run lint"}, "pnpm lerna run lint", "pnpm vitest lint"),
        ({"must_run": "yarn lint"}, "yarn lerna run --parallel lint", "npm t lint"),
        ({"must_run": "pnpm prisma generate"}, "pnpm dotenv -- prisma generate", "pnpm prisma"),
        ({"must_run": "yarn jest"}, "yarn cross-env CI=1 jest", "yarn lint jest"),
        ({"must_run": "npm run lint"}, "npm run -- lint", "npm i/"),
        ({"must_run": "npm test"}, "pnpm turbo lint test", "npm run lint test"),
        ({"must_run": "npm run lint"}, "yarn all", "npm run loop"),
        ({"must_run": "npm run verify"}, "npm run lint; npm t", "npm run lint"),
        ({"must_run": "npm run lint"}, "npx eslint .", "npx eslint --version"),
        ({"must_run": "npm run verify"}, "npm t; npm run lint", "npm t; touch a; npm run lint"),
        ({"must_run": "eslint"}, "npm run verify", "npm install -D eslint"),
        ({"must_run": "eslint"}, "pnpm --filter e2e exec eslint", "npm test -- eslint"),
        ({"must_run": "npx eslint"}, "yarn dotenv -- eslint", "npx jest src/eslint"),
        ({"must_run": "mypy"}, "uv run --with pytest mypy", "uv run pytest -k mypy"),
        ({"must_run": "mypy"}, "uv run tox -e mypy", "python -m pytest tests/mypy"),
        ({"must_run": "ruff"}, "docker compose run test ruff", "docker exec a uv run mypy ruff"),
        ({"must_run": "pytest"}, "mise exec -- uv run pytest", "uv add pytest"),
        ({"must_run": "pytest"}, "python3.12 -m pytest", "python -m pip install pytest"),
        ({"must_run": "pytest"}, "coverage run -m pytest", "pytest --collect-only"),
        ({"must_run": "npm run lint"}, "turbo run test lint", "f() { npm run lint; }"),
        ({"must_run": "npm run lint"}, "concurrently npm:lint ls", "node --run test"),
        ({"must_run": "node --run test"}, "npm test", "npm run lint"),
        ({"must_run": "turbo run lint"}, "pnpm lint", "pnpm test"),
        ({"must_run": "ruff check", "or_run": "make lint"}, "make lint", "make test"),
    ],
)
def test_what_counts_as_running_a_required_command(shop, check, enough, too_little):
    assert satisfies(shop, enough, **check)
    assert not satisfies(shop, too_little, **check)


@pytest.mark.parametrize("text", ["", "{", "[]", '{"scripts": []}', '{"scripts": {"a": 1}}', "\0"])
def test_a_package_that_cannot_be_read_has_no_scripts(tmp_path, text):
    (tmp_path / "package.json").write_text(text)
    assert breaks(tmp_path, "npm run a; npm publish", never_run="npm publish")


@pytest.mark.parametrize(
    ("check", "complaint"),
    [
        ({"never_run": "--no-verify"}, "names no program"),
        ({"never_run": "git stash pop", "except_run": "git stash"}, "never fire"),
        ({"except_run": "git stash pop"}, "give never_run too"),
        ({"never_run": "npm", "before": "commit"}, "give must_run too"),
        ({"must_run": "make", "before": "lunch"}, "commit or push"),
        ({"must_run": "make", "or_run": "a && b"}, "one command"),
    ],
)
def test_a_check_that_cannot_work_is_refused(check, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        kinds.validated(check)
