"""Imports point one way, wherever in a file they stand."""

import ast
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "vaultbrain"
LAYERS = [
    *("errors", "records", "learning", "store", "review", "instincts", "rules", "experience"),
    *("kinds", "report", "heartbeat", "setup", "audit", "team", "operations", "exchange"),
    *("vault", "clients", "cli"),
]
EXPORTED_FROM = {"Vault": "vault", "Report": "heartbeat", "Answer": "learning"}


def layers_imported(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.Call) and "import_module" in ast.unparse(node.func):
            names = [ast.unparse(node.args[0]).lstrip("f").strip("'")]
        else:
            continue
        for package, _, rest in (name.partition(".") for name in names):
            first = rest.partition(".")[0]
            if package == "vaultbrain" and (layer := EXPORTED_FROM.get(first, first)) in LAYERS:
                yield layer


def test_each_package_has_a_rank():
    found = {path.stem for path in SOURCE.iterdir() if path.name[0] != "_"} - {"py"}
    assert found == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_no_package_imports_a_later_one(layer):
    later = LAYERS[LAYERS.index(layer) + 1 :]
    upward = [
        (str(file.relative_to(SOURCE)), imported)
        for file in [*SOURCE.glob(f"{layer}.py"), *SOURCE.glob(f"{layer}/**/*.py")]
        for imported in layers_imported(file.read_bytes())
        if imported in later
    ]
    assert upward == []


@pytest.mark.parametrize(
    "line",
    [
        "from vaultbrain.cli.main import main",
        "from vaultbrain import cli",
        "import vaultbrain.cli",
        "import_module(f'vaultbrain.cli.{name}')",
    ],
)
def test_an_import_inside_a_function_is_seen(line):
    assert list(layers_imported(f"def late():\n    {line}")) == ["cli"]
