import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vaultbrain.records.words import spellings, whole_words, words


@pytest.mark.parametrize(
    "noise",
    [
        "src/app/main.rs",
        "src/main.rs:41:7",
        "/etc",
        "./run",
        "~/notes",
        '"build/"',
        r"C:\Users\me\file.txt",
        "https://example.com/a?b=c",
        "1234",
        "#42",
        "v1.2.3",
        "250ms",
        "10MB",
        "2026-07-17T10:30:00Z",
        "9fceb02",
        "a3f5c9e1b7d2a3f5c9e1b7d2a3f5c9e1b7d2a3f5",
        "0x7ffee4b2c8a0",
        "123e4567-e89b-12d3-a456-426614174abc",
        "in the",
        "🙂",
    ],
)
def test_noise_is_dropped(noise):
    assert words(f"fix {noise} crash") == words("fix crash")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("E0277", "E0308"),
        ("TS2304", "TS2345"),
        ("ORA-00942", "ORA-01017"),
        ("HTTP 404", "HTTP 500"),
        ("a 403 error", "a 502 error"),
        ("exit code 137", "exit code 1"),
        ("0x80070005", "0x80004005"),
        ("C++", "C#"),
        ("C", "R"),
        ("read/write", "read"),
    ],
)
def test_codes_and_short_names_tell_tasks_apart(one, other):
    assert words(f"fix {one}") != words(f"fix {other}")


@pytest.mark.parametrize(
    "forms",
    [
        "fix Fixes FIXED fixing",
        "query queries queried querying",
        "cache caches cached caching",
        "run runs running",
        "install installs installed",
        "class classes",
        "retry retries retried",
        "café cafe\u0301 CAFÉ",
        "build ｂｕｉｌｄ",
        "Сборка сборка",
    ],
)
def test_forms_of_a_word_are_one_term(forms):
    assert len(words(forms)) == 1


@pytest.mark.parametrize(
    ("part", "task"),
    [
        ("effect", "useEffect loops"),
        ("useeffect", "useEffect loops"),
        ("useEffect", "useeffect loops"),
        ("http request", "XMLHttpRequest hangs"),
        ("rewrite", "mod_rewrite rule"),
        ("python", "port to python3"),
        ("构建失败", "修复cargo构建失败。"),
        ("cargo", "修复cargo构建失败。"),
        ("ビルド", "ビルドが失敗する"),
        ("ทดสอบ", "แก้ไขการทดสอบ"),
        ("빌드", "빌드 실패"),
        ("сборку", "Почини «сборку»"),
        ("परीक्षण", "परीक्षण ठीक करें।"),
    ],
)
def test_a_task_holds_its_parts_in_any_script(part, task):
    assert whole_words(part)
    assert whole_words(part) <= words(task)


def test_combining_marks_do_not_split_a_word():
    assert words("हिन्दी") == {"हिन्दी"}


def test_spellings_are_real_words_in_order():
    assert list(spellings("Caching the queries").values()) == ["caching", "queries"]


@settings(derandomize=True)
@given(st.text())
def test_any_text_holds_its_own_whole_words(text):
    assert whole_words(text) <= words(text)
    assert all(term and " " not in term for term in words(text))


def test_matching_loads_nothing_slow():
    code = (
        "import sys; before = set(sys.modules); import vaultbrain.records.instinct;"
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "vaultbrain.records.words" in loaded
    assert not {"dataclasses", "yaml"} & set(loaded)
