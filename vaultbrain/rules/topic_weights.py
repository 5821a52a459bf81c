"""How much each of a rule's terms says about what the rule is for. `relevance` explains terms.

Sharing a word that is common in requests to a coding agent says little.
"""

import re
from collections import Counter, defaultdict

from vaultbrain.checks.shell import program_name
from vaultbrain.records.rule import Rule
from vaultbrain.records.words import STOP_WORDS, stem
from vaultbrain.rules.relevance import FILE, RUNNERS, RUNS, file_terms, phrases, task_of, terms

# Any request may hold these, whatever it is about.
PLAIN = terms(
    """able above accept across act actual actually add address against ago ahead allow almost alone
    along already alter alternative although amount another answer anymore anyone anything anyway
    app appear application apply approach appropriate area around ask assume attempt automatic
    automatically available away back bad base basic become begin behavior behaviour behind below
    best better big bit body bother bottom break brief bring broke broken bug build built call came
    care careful carefully carry case cause certain chance change check choice choose clean cleanup
    clear clearly close code codebase combine come common compare complete completely complex
    concern confirm consider consistent consistently contain content context continue control
    convert copy correct correctly count couple course cover create current currently custom cut
    data day deal decide default define delete depend describe description detail determine differ
    difference different direct directly directory done double down draft drop due during earlier
    early easier easily easy edit effect either else empty enable end enough ensure enter entire
    entry equal especially even ever everything everywhere exact exactly example except exist expect
    explain explicit explicitly extra fact fail failure fall false far fast faster feature feel few
    field figure file fill final finally find fine finish first fit fix folder follow forget form
    forward found four free fresh front full fully further future general generally get give given
    go going gone good got great group guess guide guideline half hand handle happen hard head hello
    help helper hey hi high hit hold hope hour however huge idea ignore immediately implement
    implementation important improve include incorrect indeed info information initial inside
    instruction intend internal issue item keep kept kind know known large last late later latest
    lead learn least leave left less let level lib like likely limit line list little live load
    logic long longer look lose lost lot low made main maintain major make manage manual manually
    many mark match matter maybe mean mention message middle mind minimal minor minute miss mode
    model modify moment month move much multiple name near necessary need new next nice non none
    normal normally note nothing notice now number obvious off often ok okay old once one open
    option order original otherwise out outside own page part particular pass past pattern people
    per perform perhaps pick piece place plain plan plus point possible practice prepare present
    pretty prevent previous print probably problem proceed process produce project provide pull
    purpose put question quick quickly quite random rarely reach read ready real really reason
    receive recent recently regular related relevant remain remember remove repeat replace repo
    report repository require requirement rest result return review right root rule run running said
    same save say second section see seem seen select send sense sent separate serve set setting
    setup several share short show side similar simple simplify simply since single size skip slow
    small solution solve someone something sometimes soon sort sound source space special specific
    specify split src standard start state status stay step still stop strategy strict structure
    stuff success suggest sum summary support suppose sure switch system take talk target task team
    tell term text thank thing think third though thought three time today together told tool top
    total touch treat true try turn twice two under understand until unused up update upon usage
    useful user usual usually value various verify view wait want way week well went whatever whole
    wide word work worth wrong write written wrote year yes yet
    代码 文件 一个 这个 可以 需要 使用 修改 问题 一下 我们 进行 添加 实现 规范 帮我
    実装 説明 方法 コード ファイル"""
)
# Words of the trade, which say something only in company.
TRADE = terms(
    """access action agent api argument array background block browser button character class cli
    client column command comment component configuration connection container date debug design dev
    development diff display download element endpoint environment error event execute export format
    function generate git github global handler header hook html http id image import index input
    install integer interface json key label language layout library link linux local lock loop
    memory method module network object output package parameter parse path performance permission
    production program property provider public python query reader record reference release request
    resource response row screen script search server service session shell skill spec store string
    style suite sync tab table template test tree type ui url variable version warning web window
    workflow xml yaml javascript typescript java
    active assign attach bind board bound box capture cell chain channel circle clone collect
    collection communication compose concept condition connect convention core creation cross cycle
    declare definition distinct domain dynamic embed extend extension external extract flow frame
    framework functionality gap generic graph identify independent insert instance integration
    invoke join launch layer locally logical map mask mix multi native nest node operation operator
    pair panel platform pool position post primary principle private range rate raw register
    replacement reset resolve reuse role sample scale scope self sequence sign slot stack stage
    statement static tag track transfer trigger unique unit wrap zero"""
)


# A term's weight, by its kind. A pair is two characters of a script that has no spaces.
_PLAIN_WEIGHT, _TRADE_WEIGHT, _PAIR_WEIGHT, _WORD_WEIGHT = 0.12, 0.35, 0.4, 0.6
_PHRASE_WEIGHT, _HEAVIEST = 0.45, 1.25
_GIT_STEPS = {
    **{step: f"git {step}" for step in ("commit", "push", "merge", "rebase", "stash", "tag")},
    "branch": "git -b,git switch,git branch",
    "pr": "gh pr",
    "squash": "git merge",
}
_GIT_TERMS = {term: steps for word, steps in _GIT_STEPS.items() for term in terms(word)}
_RARE, _FEW = 3, 8  # How many rules may hold a term that marks each, or that still tells much.
_MOST_HOLDERS = 1000  # Beyond this a term tells nothing, and only slows the search.
_SHORT, _LONG = 6, 14  # Terms. A short rule is about each; a long one names things in passing.
# What stands in brackets, and the parts of a word with a hyphen, are not what a rule is about.
_ASIDE = re.compile(r" \([^()]*\)|(?<![\w`-])[a-z]+(?:-[a-z]+)+")
# A rule that only starts something with a runner is not about the runner.
_AS_A_RUNNER = re.compile(rf"\b(?:{'|'.join(RUNNERS)}) (?:run|exec)\b")
_NO_PROGRAMS = PLAIN | TRADE | STOP_WORDS | terms("node bash") | {"use", "never", "alway", "all"}


def has_a_topic(text: str) -> bool:
    longest_first = sorted(text.split(), key=len, reverse=True)  # The first usually settles it.
    return any(terms(word) - PLAIN - TRADE for word in longest_first)


def filed(rules: list[Rule]) -> dict[str, list[tuple[int, float]]]:
    """For each term, the places in `rules` of those that hold it, and its weight there."""
    each = [_weights(rule) for rule in rules]
    holders = Counter(term for weights in each for term in weights)
    found = defaultdict(list)
    for place, (rule, weights) in enumerate(zip(rules, each, strict=True)):
        # A rule that only a few words set apart from the others is about each of them.
        marks = [t for t, w in weights.items() if holders[t] <= _RARE and _is_word(t, w)]
        weights |= {term: max(weights[term], 3 / len(marks)) for term in marks}
        # One with paths comes with its files, so one word of a long prompt is too little.
        most = 1 if rule.get("paths") else _HEAVIEST
        for term, weight in weights.items():
            if term[0] == RUNS or (term[0] == FILE and "." in term):
                found[term].append((place, weight))  # However many rules name it.
            elif holders[term] <= _MOST_HOLDERS:
                rarity = min(1, _FEW / holders[term]) ** 0.25
                found[term].append((place, min(weight, most) * rarity))
    return found


def _weights(rule: Rule) -> dict[str, float]:
    """As they would be if this were the only rule."""
    text, setting = rule["rule"], " ".join([rule.get("trigger") or "", *rule.get("tags", ())])
    spans, own, framing = text.split("`")[1::2], terms(text), terms(setting)
    names = terms(" ".join([*_names(text), *(span for span in spans if " " not in span)]))
    in_passing = own - terms(_ASIDE.sub(" ", text)) - framing
    found = {}
    for term in own | framing:
        weight = _weight(term)
        if weight == _WORD_WEIGHT and term in names:
            weight = 1.1 if len(own) <= _LONG else 0.75
        elif weight == _WORD_WEIGHT and term in in_passing:
            weight = _TRADE_WEIGHT
        # A trigger and tags tell what the rule is for.
        found[term] = weight * (1.7 if term in framing else 1.4 if len(own) <= _SHORT else 1)
    found |= {pair: _PHRASE_WEIGHT for pair in phrases(text) if not PLAIN.issuperset(pair.split())}
    found |= {RUNS + program: 1 for program in _programs(rule, spans, own)}
    files = file_terms(f"{text} {setting}")
    return found | {name: _HEAVIEST if "." in name else 0.4 for name in files}  # Else a folder's.


def _weight(term: str) -> float:
    if term in PLAIN:
        return _PLAIN_WEIGHT
    if term in TRADE:
        return _TRADE_WEIGHT
    return _PAIR_WEIGHT if len(term) == 2 and not term.isascii() else _WORD_WEIGHT


def _is_word(term: str, weight: float) -> bool:
    return weight >= _WORD_WEIGHT and term[0] not in (RUNS, FILE) and _weight(term) == _WORD_WEIGHT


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
    lines = [words for words in map(str.split, quoted) if words[1:]]
    found = {task_of(w) if program_name(w[0]) in RUNNERS else " ".join(w[:2]) for w in lines}
    found |= {step for term in own & _GIT_TERMS.keys() for step in _GIT_TERMS[term].split(",")}
    for word in _AS_A_RUNNER.sub(" ", rule["rule"].lower()).replace("`", " ").split():
        word = word.strip("().,;:").rpartition("/")[2]
        if word.isascii() and word[:1].isalpha() and stem(word) not in _NO_PROGRAMS:
            found.add(word)
    return found - {""}
