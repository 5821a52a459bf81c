import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vaultbrain.learning.detection.check_runs import verdicts

CHECKS = """
pytest -q tests/
python3.12 -m pytest
CI=1 .venv/bin/pytest -k 'a and b' 2>&1
uv run --frozen mypy .
cd web && pnpm run test:unit
npm test > /tmp/log
pnpm --filter web build
npx tsc --noEmit
pnpm exec vitest run
bundle exec rspec
timeout 60 cargo test --all
go vet ./...
make
make -j4 lint
./gradlew :app:test
mvn clean verify
ruff format --check .
python manage.py test
node --test
./scripts/run-tests.sh
(cd api; dotnet build)
pytest && echo fine
pytest -v
docker build .
docker compose exec -T web pytest
docker compose run --rm web npm test
uv run --with ruff pytest
set -o pipefail; pytest | tail -5
""".strip().splitlines()

OTHER_WORK = """
echo pytest
cat test.py
grep -r "npm test" .
git commit -m "run pytest; make test"
pip install pytest
uv add pytest
npm install jest
npm run dev
cargo run -- test
make clean
pytest --version
pytest --collect-only
mkdir build
test -f x
ruff format .
node test.js
command -v pytest
npm ls jest
npm view eslint version
yarn why jest
npx tsc -v
pytest -V
go help test
docker logs test
docker exec test ls
docker run --rm test
make -n test
uv run --with pytest python x.py
rake db:test:prepare
docker compose up -d test-db
""".strip().splitlines()


@pytest.mark.parametrize("command", [*CHECKS, "# Let's see\npytest"])
def test_a_checks_exit_code_is_its_verdict(command):
    assert verdicts(command, 0) == [True]
    assert verdicts(command, 1) == [False]


@pytest.mark.parametrize("command", [*OTHER_WORK, "cat > x <<EOF\npytest\nEOF"])
def test_other_commands_say_nothing(command):
    assert verdicts(command, 0) == []


@pytest.mark.parametrize(
    "command", ["pytest | tail", "pytest || true", "pytest; echo $?", "pytest &", "pytest\nls"]
)
def test_a_hidden_exit_code_is_no_verdict(command):
    assert verdicts(command, 0) == [None]


@pytest.mark.parametrize("code", [None, 127, 130])
def test_a_check_that_did_not_run_to_its_end_is_no_verdict(code):
    assert verdicts("pytest", code) == [None]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["pytest", "make", "npm", "exec", *" ;&|()<>'\"\\\n=-"])).map("".join)
)
def test_any_command_can_be_read(command):
    assert False not in verdicts(command, 0)
