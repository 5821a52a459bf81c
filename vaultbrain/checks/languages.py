"""What a file's name says of it: its language, how it writes comments, or that it is prose."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

# `://` and `url(//` open an address, and `/*` after a name is part of a glob.
_BLOCK = r"(?<![\w*])/\*(?s:.*?)(?:\*/|\Z)"
_SLASHES = rf"(?<!:)(?<!url\()//.*|{_BLOCK}"
_HASH = r"(?<!\S)#.*"
_DASHES = r"--.*"
_MARKUP = r"<!--(?s:.*?)(?:-->|\Z)"
# In a file of an unknown kind: the usual marks, and a waiver after any mark.
_LIKELY = r"(?<!\S)(?:#|//|;;) .*|(?m:^)-- .*|vaultbrain:.*"
_STRINGS = (
    r"\\.",
    r'"""(?s:\\.|.)*?(?:"""|\Z)',
    r"'''(?s:\\.|.)*?(?:'''|\Z)",
    r'"(?:\\.|[^"\\\n])*+"',
    r"'(?<![<&]')(?<!\w{3}')(?:\\.|[^'\\\n])*+'",  # Not Rust's `&'a`, nor "don't".
    r"`(?:\\.|[^`\\])*+`",
    r"[=(,:] ?/(?![*/ ])(?:\\.|\[[^\]\n]{0,40}+\]|[^/\\\n\[]){1,80}+/",  # A regular expression.
)
_WITH_JSX = ("js", "jsx", "tsx")
_PAGES = ("html", "htm", "xhtml", "vue", "svelte", "astro")
# A page's scripts and styles, and the header of an Astro file.
_PAGE_CODE = r"(?is:<script\b.*?(?:</script|\Z)|<style\b.*?(?:</style|\Z)|\A---\n.*?\n---)"
# A tag with no comment in it, and the text up to the next tag. There `//` opens no comment.
_TAG = r"(?<!\w)<[a-zA-Z](?:(?!\s/[/*])[^<>])*>|</\w+>"
_PAGE_TEXT = rf"(?:{_TAG})(?:[^<{{]|\{{[^<\n/]*\}})*+(?=<(?!/scr))"


class Language(NamedTuple):
    suffixes: list[str]
    comment: str


# The languages that ast-grep can parse, under its names for them.
LANGUAGES = {
    name: Language(suffixes.split(), comment)
    for name, suffixes, comment in (
        ("bash", "sh bash zsh ksh bats", _HASH),
        ("c", "c h", _SLASHES),
        ("cpp", "cpp cc cxx c++ hpp hh h cu ino", _SLASHES),
        ("csharp", "cs", _SLASHES),
        ("css", "css scss", _SLASHES),
        ("dart", "dart", _SLASHES),
        ("elixir", "ex exs", _HASH),
        ("go", "go", _SLASHES),
        ("haskell", "hs", _DASHES),
        ("hcl", "hcl tf tfvars", f"{_HASH}|{_SLASHES}"),
        ("html", "html htm xhtml", f"{_MARKUP}|{_SLASHES}"),
        ("java", "java", _SLASHES),
        ("javascript", "js jsx mjs cjs", _SLASHES),
        ("json", "json", _SLASHES),
        ("kotlin", "kt kts", _SLASHES),
        ("lua", "lua", rf"--\[\[(?s:.*?)(?:\]\]|\Z)|{_DASHES}"),
        ("markdown", "md markdown", _MARKUP),
        ("nix", "nix", f"{_HASH}|{_BLOCK}"),
        ("php", "php", rf"#(?!\[).*|{_SLASHES}"),
        ("python", "py pyi", "#.*"),
        ("ruby", "rb rake gemspec", _HASH),
        ("rust", "rs", _SLASHES),
        ("scala", "scala sc sbt", _SLASHES),
        ("solidity", "sol", _SLASHES),
        ("swift", "swift", _SLASHES),
        ("typescript", "ts tsx mts cts", _SLASHES),
        ("tsx", "tsx", _SLASHES),
        ("yaml", "yml yaml", _HASH),
        ("zig", "zig", _SLASHES),
    )
}
_COMMENTS = {
    **{suffix: each.comment for each in LANGUAGES.values() for suffix in each.suffixes},
    **dict.fromkeys(("toml", "ini", "cfg", "conf", "env", "r", "pl", "ps1", "jl"), _HASH),
    **dict.fromkeys(("dockerfile", "makefile", "mk", "cmake", "graphql", "txt"), _HASH),
    **dict.fromkeys(("jsonc", "less", "proto", "prisma", "gradle", "groovy", "m"), _SLASHES),
    **dict.fromkeys(_PAGES, f"{_MARKUP}|{_SLASHES}"),
    **dict.fromkeys(("xml", "svg", "mdx", "mdc"), _MARKUP),
    "sql": f"{_DASHES}|{_BLOCK}",
}
_PROSE = (
    *("md", "markdown", "mdx", "mdc", "rst", "adoc", "asciidoc", "org", "txt", "readme", "license"),
    *("changelog", "contributing", "cursorrules", "windsurfrules", "clinerules", "continuerules"),
)


def suffix_of(path: str) -> str:
    """What follows the last dot of a file's name, or all of a name such as `Makefile`."""
    return path.rpartition("/")[2].rpartition(".")[2].lower()


def language_named(name: str) -> str | None:
    """A language also goes by the suffix of its files, as in `py`."""
    name = name.strip().lower()
    if name in LANGUAGES:
        return name
    return next((key for key, each in LANGUAGES.items() if name in each.suffixes), None)


def patterns_for(path: str, patterns: list[Any]) -> list[Any]:
    """Those of a `never_match` that are in this file's language."""
    return [each for each in patterns if suffix_of(path) in LANGUAGES[each["language"]].suffixes]


def is_prose(path: str) -> bool:
    if re.search(r"(?i)(?:^|/)(?:requirements[^/]*|cmakelists)\.txt$", path):
        return False
    return suffix_of(path) in _PROSE or path.endswith(".agents/instincts.yaml")


def comments(path: str, text: str) -> list[tuple[int, int]]:
    """Where each comment starts and ends."""
    suffix = suffix_of(path)
    # A comment is the first group. Strings are matched too, only to pass over what they hold.
    tokens = "|".join([f"({_COMMENTS.get(suffix, _LIKELY)})", *_STRINGS])
    if suffix in _WITH_JSX and "</" in text and (spans := _outside_jsx(tokens, text)) is not None:
        return spans
    if suffix in _PAGES:
        return list(_in_a_page(tokens, text))
    return [token.span() for token in re.finditer(tokens, text) if token[1]]


def _in_a_page(tokens: str, text: str) -> Iterator[tuple[int, int]]:
    for token in re.finditer(f"{tokens}|(?P<code>{_PAGE_CODE})|{_PAGE_TEXT}", text):
        found = re.compile(tokens).finditer(text, *token.span()) if token["code"] else [token]
        yield from (each.span() for each in found if each[1])


def _outside_jsx(tokens: str, text: str) -> list[tuple[int, int]] | None:
    """An element's text may hold `//`. None if tags and braces do not pair up."""
    in_code = re.compile(rf"{tokens}|[{{}}]|(?<![\w)\]<])<(?=>|[A-Za-z][\w.:-]*[\s/<>](?!extends))")
    in_a_tag = re.compile(rf"{tokens}|{{|/>|<[^<>]*>|>")
    in_text = re.compile(r"{|</[^<>]*>|<")
    spans, at, within = [], 0, [in_code]  # What to look for next, for each open brace and tag.
    while within and (token := within[-1].search(text, at)):
        at = token.end()
        if token.lastindex:
            spans.append(token.span())
        elif token[0] in ("{", "<"):
            within.append(in_code if token[0] == "{" else in_a_tag)
        elif token[0] == ">":
            within[-1] = in_text
        elif token[0] in ("}", "/>") or token[0].startswith("</"):
            within.pop()
    return spans if len(within) == 1 else None
