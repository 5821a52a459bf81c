"""How much each of a rule's terms says about what the rule is for. `topics` explains the terms."""

from __future__ import annotations

from vaultbrain.learning.rules.topics import FILE, RUNS, file_terms, terms

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vaultbrain.records.rule import Rule

# Words that any request may hold, whatever it is about.
_PLAIN = terms(
    """able above actual actually add again ago allow already another anything app application
    appear approach appropriate area around ask available away back bad base based basic begin
    behavior below best better big bit break bring bug build call case cause change check choose
    clean clear close code codebase come common complete consider consistent contain content context
    continue copy correct could create current data day default define delete detail different
    directly directory done down easy edit either else empty enable end enough ensure entire even
    everything exactly example exist expect explain fail far feature feel few field file final find
    fine first fix folder follow form found full general get give go going good great group handle
    happen hard help high hold idea implement implementation important improve include info
    information inside instruction issue item keep kind know large last later latest least leave
    less let level like line list little load local logic long look lot low made main make manage
    many match maybe mean mention message minimal missing mode model modify move much multiple name
    necessary need new next nice nothing now number off ok okay old once one open option order
    original out own page part pass pattern per pick place plan point possible present previous
    problem process project provide put question quick random read ready real really reason recent
    related relevant remember remove replace repo repository require result return review right root
    rule run running same save say second section see seem select send separate set setting setup
    short show side simple since single size small something sound source specific standard start
    state status stay step still stop structure stuff support sure switch system take task tell text
    thank thing think three time today tool top true try turn two under understand until up update
    user usual value view wait want way well whole word work wrong write yes yet
    代码 文件 一个 这个 可以 需要 使用 修改 问题 一下 我们 进行 添加 实现
    実装 説明 方法 コード ファイル"""
)
# Words of the trade, which say something only in company.
_TRADE = terms(
    """access action agent api argument array branch button class client comment command component
    configuration connection design development display endpoint environment error event format
    function generate header input install interface key language layout library link local log
    method module object output package parameter path performance process production property
    public query reference release request response rule script server service session size skill
    store string style table template test type ui url variable version warning window workflow"""
)
_PLAIN_WEIGHT, _TRADE_WEIGHT, _PAIR_WEIGHT, _WORD_WEIGHT = 0.12, 0.35, 0.4, 0.6
_GIT_STEPS = {
    **{step: f"git {step}" for step in ("commit", "push", "merge", "rebase", "stash", "tag")},
    "branch": "git checkout,git switch,git branch",
    "pr": "gh pr",
    "squash": "git merge",
}
_GIT_TERMS = {term: steps for word, steps in _GIT_STEPS.items() for term in terms(word)}
_MOST_HOLDERS = 1000  # Beyond this a term tells nothing, and only slows the search.
_FEW = 8  # A term that more rules than this hold tells less about each.


def weights(rule: Rule) -> dict[str, float]:
    text, setting = rule["rule"], " ".join([rule.get("trigger") or "", *rule.get("tags", ())])
    spans = text.split("`")[1::2]
    names = terms(" ".join([*_names(text), *(span for span in spans if " " not in span)]))
    own, framing = terms(text), terms(setting)
    found = {term: _weight(term, term in names) for term in own | framing}
    telling = [term for term in own if found[term] > _PLAIN_WEIGHT]
    for term in found:
        # A short rule is about each of its words, and any rule is about its heading.
        found[term] *= 1.7 if len(telling) <= 2 or term in framing else 1.3 if len(own) <= 6 else 1
    found |= {RUNS + program: 1 for program in _programs(rule, spans, own)}
    return found | {name: 1 if "." in name else 0.6 for name in file_terms(f"{text} {setting}")}


def shared_by(term: str, holders: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """Lower a term's weights where many of the project's rules hold it."""
    if len(holders) <= _FEW or term[0] == RUNS or (term[0] == FILE and "." in term):
        return holders
    share = (_FEW / len(holders)) ** 0.25
    return [(rule, weight * share) for rule, weight in holders[:_MOST_HOLDERS]]


def _weight(term: str, is_name: bool) -> float:
    if term in _PLAIN:
        return _PLAIN_WEIGHT
    if term in _TRADE:
        return _TRADE_WEIGHT
    if not term.isascii() and len(term) == 2:
        return _PAIR_WEIGHT
    return 1 if is_name else _WORD_WEIGHT


def _names(text: str) -> list[str]:
    """Words that are spelled as the name of a tool or a thing in code."""
    words = text.split()
    return [
        word
        for before, word in zip([".", *words], words, strict=False)
        if (word[0].isupper() and before[-1] not in ".:!" and (len(word) < 5 or not word.isupper()))
        or before.lower() in ("use", "not", "with", "run", "using")
        or "_" in word
    ]


def _programs(rule: Rule, spans: list[str], own: set[str]) -> set[str]:
    """The commands that a rule speaks of: by quoting or checking one, or by naming its program."""
    check = rule.get("check") or {}
    quoted = [*spans, *check.get("never_run", ()), *check.get("must_run", ())]
    found = {" ".join(words[:2]) for words in map(str.split, quoted) if words[1:]}
    found |= {step for term in own & _GIT_TERMS.keys() for step in _GIT_TERMS[term].split(",")}
    for word in rule["rule"].lower().replace("`", " ").split():
        word = word.strip("().,;:").rpartition("/")[2]
        if word.isascii() and word[:1].isalpha() and not terms(word) <= _NO_PROGRAMS:
            found.add(word)
    return found


_NO_PROGRAMS = _PLAIN | _TRADE | terms("python node bash")
