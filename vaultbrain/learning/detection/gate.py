"""Whether a prompt may state a lasting rule. A model decides; this only saves asking each time.

The cues follow the ways in which people state rules. In them "_" is the edge of a word, and "|"
is the start of a clause.
"""

from vaultbrain.learning.detection.typed import typed

_ASKS_TO_RECORD = """
    _rule_ _rules_ _remem _remeb _rember _memori _memory_file _to_memory _your_memory
    agents_md claude_md gemini_md _mdc_ cursorrules _your_instructions _convention _guideline
    _policy_is _style_guide _in_mind_ _this_down_ _that_down_ _make_a_note _take_note _note_to_self
    _for_the_record _standard_practice _house_style _document_this _document_that _so_you_know
    _so_you_dont _so_that_you _happen_again _lesson _you_learn
"""
_SAYS_IT_LASTS = """
    _always_ _allways_ _alway_ _never_ _ever_ _from_now_ _from_here_ _going_forward _moving_forward
    _in_future _the_future _future_reference _next_time _every_time _everytime _each_time _any_time_
    _anytime_ _whenever_you _whenever_we _whenever_a _whenever_possible |whenever_ _wherever_
    _where_possible _when_possible _in_general_ _by_default_ _project_uses _repo_uses _we_name_
    _at_all_times _all_costs _no_circumstances _no_matter_ _after_every _after_each _after_any
    _before_every _before_each _before_any _before_commit _before_push _before_merg _before_you_
    _after_you_ _use_anymore _no_longer_use _this_repo_ _this_codebase _this_project_
    _our_codebase _up_to_date_ _whole_project _whole_codebase _across_the_ _everywhere_ _as_you_go
    _consistently _if_you_need _if_you_change _if_you_add _when_you_ _when_adding _when_writing
    _when_making_changes _when_working _when_running
"""
_PRESCRIBES = """
    _must_ _mustnt_ _shouldnt_ _should_not_ _should_only _should_all_ _should_live _should_go_
    _should_use _should_follow _should_be_using _you_should_ _u_should_ _supposed_to_use
    _youre_supposed _you_are_supposed _not_allowed _forbidden _banned _off_limits _you_have_to_
    _you_need_to_use _you_need_to_run _belong_in _belongs_in _we_use_ _were_using _we_are_using
    _we_only_ _only_use_ _use_only_ _we_dont_use _we_do_not_ _we_dont_do _we_dont_want _we_keep_
    _we_put_ _we_follow _we_switched _we_moved_to _i_dont_use _stick_to _stick_with _prefer
    _id_rather _i_would_rather _i_hate_ _i_dont_like_when _i_dont_want_you |keep_
    _make_sure_you _make_sure_to _be_sure_to _the_right_way _the_correct_way _the_proper_way
    _the_only_way _not_how_we _the_way_we _should_be_in_ _should_be_named _should_be_run
    _should_be_done _should_be_written _we_should_use _we_want_to_use _not_supposed _unacceptable
    _not_acceptable _not_ok_ _not_okay_ _i_want_all _i_like_my _i_like_to _source_of_truth
"""
_FORBIDS = """
    |dont_ |do_not_ |stop_ |quit_ |avoid_ _and_do_not_ _and_dont_ _dont_use_ _do_not_use_ _not_to_
    _to_avoid_using _stop_using _stop_adding _stop_doing _no_more_ _stay_away _steer_clear
    _stay_out_ _hands_off _alone_ _do_not_want _you_cant_just _you_cannot_ _you_dont_need_to
    _without_asking _ask_me_ _unless_i_ _by_hand_
"""
_CORRECTS = """
    _told_you _i_said_ _i_asked_you _keep_telling _you_keep_ _how_many_times _you_forgot
    _you_ignored _why_did_you _why_are_you _why_do_you _why_would_you _why_didnt_you _why_arent_you
    _why_havent_you |why_is_this_ |why_are_we_ |no_use_ |no_|use_ |no_|we_ |no_we_ |no_|run_
    |no_|our_ |nope_|use_ |actually_|use_ |wrong_
"""
_OTHER_LANGUAGES = """
    _immer_ _nie_ _niemals _ab_jetzt _ab_sofort _künftig _in_zukunft _merk_dir _statt_ _regel
    _siempre _nunca_ _jamás _a_partir_de _recuerda _en_vez_de _en_lugar_de _no_uses _regla
    _toujours _jamais _désormais _dorénavant _au_lieu_de _souviens _règle _nutilise
    _sempre_ _lembre _em_vez_de _não_use _regra _dora_in_poi _ricorda _invece_di _non_usare
    _altijd _nooit _voortaan _zawsze _nigdy _zapamiętaj _alltid _aldrig _her_zaman _asla_
    _всегда _никогда _запомни _впредь _вместо _не_использ _правил _завжди _ніколи
    以后 以後 今后 今後 总是 總是 始终 永远 永遠 一律 不要 禁止 必须 必須 记住 記住 规则 規則
    每次 别用 而不是 常に 必ず 絶対 毎回 ないで ルール 覚えて ではなく
    항상 절대 앞으로 반드시 기억 규칙 하지_마 대신
"""
_ENGLISH = _ASKS_TO_RECORD + _SAYS_IT_LASTS + _PRESCRIBES + _FORBIDS + _CORRECTS
_CUES = (_ENGLISH + _OTHER_LANGUAGES).split()
# A choice between two ways takes a word from each side, as in "use yq, not sed".
_CHOOSING = ("_use_", "_uses_", "_using_", "_run_", "_go_in_", "_goes_in_", "|why_", "|no_")
_AGAINST = ("|not_", "_instead_", "_rather_than_", "_and_not_", "_here_|")
# These leave the word after them at the start of its clause: "ok and please don't".
_LEAD_INS = ("ok", "okay", "oh", "and", "but", "so", "also", "btw", "just", "please", "pls", "plz")
_LONGEST = 20_000


def may_state_rule(prompt: str) -> bool:
    clauses = _plain(typed(prompt)[:_LONGEST])
    said = clauses + clauses.replace("|", "")
    if any(cue in said for cue in _CUES):
        return True
    return any(cue in said for cue in _CHOOSING) and any(cue in said for cue in _AGAINST)


def _plain(text: str) -> str:
    """Such as "_|no_|dont_use_npm_|" for "No, please don't use npm"."""
    text = text.lower().replace("'", "").replace("’", "")
    for mark in ("\n", ", ", ". ", "! ", "? ", "; ", ": ", " - ", "—", "(", " please ", " also "):
        text = text.replace(mark, " | ")
    said, opens = [""], True
    for word in "".join(c if c.isalnum() or c == "|" else " " for c in text).split():
        if word == "|":
            opens = True
        elif not (opens and word in _LEAD_INS):
            said.append(f"|{word}" if opens else word)
            opens = False
    return "_".join([*said, "|"])
