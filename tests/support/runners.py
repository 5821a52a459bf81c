"""The test runners that `.ci/install-runners` installs, and small projects for them."""

import json
import os
from pathlib import Path

import pytest

RUNNERS = Path(__file__).parents[2] / ".tools" / "runners"

SCRIPT_TESTS = """\
const { total } = require("./cart.js");
describe("cart", () => {
  test("adds (up)", () => expect(total([1, 2])).toBe(3));
  test("adds (up) tax", () => expect(total([10])).toBe(12));
  test.skip("later", () => {});
  test("rewrites", () => require("fs").writeFileSync("src/cart.js", ""));
});
describe("stock", () => {
  test("opens", async () => {
    await null;
    total();
  });
  describe("with no database", () => {
    beforeEach(async () => {
      await null;
      total();
    });
    test("counts", () => {});
  });
});
"""
GO_TESTS = """\
package cart

import "testing"

func TestTotal(t *testing.T) {
	t.Run("two items", func(t *testing.T) {
		if Total(1, 2) != 3 {
			t.Error("wrong total")
		}
	})
}
func TestTotalTax(t *testing.T) { t.Error("no tax") }
func TestLater(t *testing.T)    { t.Skip() }
"""


def use_runners(monkeypatch):
    if not (RUNNERS / "gotestsum").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run .ci/install-runners")
    folders = [RUNNERS / "go/bin", RUNNERS / "gotestsum/usr/bin", os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    # Each test has a new home, and Go would otherwise build its standard library in each.
    monkeypatch.setenv("GOCACHE", str(RUNNERS.resolve() / "go-cache"))


def add_script_package(root, runner):
    package = root / "web"
    (package / "src").mkdir(parents=True)
    (package / "node_modules").symlink_to(RUNNERS / "node/node_modules")
    (package / "package.json").write_text(json.dumps({"devDependencies": {runner: "*"}}))
    (package / "vitest.config.mjs").write_text("export default {test: {globals: true}};\n")
    (package / "src/cart.js").write_text("exports.total = (all) => all.reduce((a, b) => a + b);\n")
    (package / "src/cart.test.js").write_text(SCRIPT_TESTS)
    (package / "src/broken.test.js").write_text('require("./missing");\n')


def add_go_package(root):
    (root / "cart").mkdir()
    (root / "go.mod").write_text("module example.test/shop\n\ngo 1.22\n")
    (root / "cart/cart.go").write_text(
        "package cart\n\nfunc Total(a, b int) int { return a + b }\n"
    )
    (root / "cart/cart_test.go").write_text(GO_TESTS)
