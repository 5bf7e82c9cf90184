"""The common verbs of English prose and their forms, by which a rule finds where a sentence's subject ends."""

from typing import Literal, NamedTuple

AUXILIARIES = frozenset("is are was were has have had can could may might will would must should shall".split())  # noqa: SIM905
BE = frozenset({"is", "are", "was", "were", "be", "been"})
HAVE = frozenset({"has", "have", "had"})

_REGULAR = """
    absorb accept account achieve acquire act activate add adopt affect aim allow alter announce appear apply appoint
    approve arrive assess assume attack attract avoid believe belong block carry cause change check claim clean close
    collect combine complete comprise concern conclude conduct confirm connect consider consist constitute contain
    contribute convert correspond cover create damage declare decline decrease defeat define deliver demonstrate depend
    describe destroy detect determine develop differ disclose discover display drain earn employ enable encode
    encourage enhance ensure enter establish estimate examine exceed exhibit expect experience explain express extend
    facilitate fill follow form generate govern handle help identify imply improve include increase indicate induce
    infect influence inhibit inspect install introduce invent involve issue join kill lack last launch lift limit live
    lower maintain manage manufacture measure mediate move need observe obtain offer open operate own pass perform play
    possess predict prefer present prevent produce promote propose protect provide publish raise reach receive
    recognize recommend record reduce reflect regulate release rely remove repair replace report represent require
    resemble restore restrict result retain return reveal score seal serve share start stimulate store suggest supply
    support suppress target test train transport treat trigger turn use work yield
"""
_IRREGULAR = """
    become:became:become begin:began:begun bind:bound:bound break:broke:broken bring:brought:brought build:built:built
    buy:bought:bought catch:caught:caught choose:chose:chosen come:came:come control:controlled:controlled
    draw:drew:drawn drive:drove:driven eat:ate:eaten fall:fell:fallen feed:fed:fed find:found:found give:gave:given
    grow:grew:grown hold:held:held keep:kept:kept know:knew:known lead:led:led leave:left:left lose:lost:lost
    make:made:made mean:meant:meant meet:met:met occur:occurred:occurred pay:paid:paid permit:permitted:permitted
    refer:referred:referred rise:rose:risen run:ran:run see:saw:seen sell:sold:sold send:sent:sent show:showed:shown
    spend:spent:spent stand:stood:stood stop:stopped:stopped take:took:taken teach:taught:taught
    transmit:transmitted:transmitted wear:wore:worn win:won:won write:wrote:written
"""
_SYNONYMS = """
    show:reveal demonstrate:show indicate:suggest exhibit:show display:show use:employ contain:include
    comprise:include cause:produce induce:trigger trigger:cause reduce:lower decrease:reduce increase:raise
    enhance:improve inhibit:block suppress:inhibit require:need provide:offer obtain:acquire perform:conduct
    conduct:perform determine:establish measure:determine assess:examine detect:find observe:see identify:find
    describe:report develop:create generate:produce regulate:control begin:start build:make keep:store store:keep
    collect:obtain announce:declare receive:obtain recommend:propose estimate:assess
"""


class Verb(NamedTuple):
    """A finite verb, as a question needs it: its bare form, and the form of "do" that carries its tense."""

    base: str
    do: Literal["do", "does", "did"]


def third_person(base: str) -> str:
    """Return a verb as it follows "it": "carries" for "carry"."""
    if base.endswith("y") and base[-2] not in "aeiou":
        return f"{base[:-1]}ies"
    return f"{base}es" if base.endswith(("s", "sh", "ch", "x")) else f"{base}s"


def _regular_past(base: str) -> str:
    return f"{third_person(base).removesuffix('s').removesuffix('e')}ed"


_FORMS = [(base, _regular_past(base), _regular_past(base)) for base in _REGULAR.split()]
_FORMS += [(base, past, participle) for base, past, participle in (each.split(":") for each in _IRREGULAR.split())]
_PARTICIPLES = frozenset({*(participle for _, _, participle in _FORMS), "born", "burnt", "cut", "set", "spread", "put"})
FINITE = {
    form: Verb(base, do)  # type: ignore[arg-type]
    for base, past, _ in _FORMS
    for form, do in ((base, "do"), (third_person(base), "does"), (past, "did"))
}
"""The known verbs, by each of their finite forms."""


_BY_BASE = {forms[0]: forms for forms in _FORMS}
_PAIRS = [pair for pair in (each.split(":") for each in _SYNONYMS.split()) if set(pair) <= _BY_BASE.keys()]


def synonym(verb: str, *, after_auxiliary: bool) -> str:
    """Return another verb of nearly the same meaning in the same form, or this one if none is known."""
    for ours, theirs in _PAIRS:
        forms = (0, 2) if after_auxiliary else (0, 1)
        for form in (each for each in forms if verb == _BY_BASE[ours][each]):
            return _BY_BASE[theirs][form]
        if verb == third_person(ours):
            return third_person(theirs)
    return verb


def is_participle(word: str) -> bool:
    """Return whether a word can be a past participle, as "built" and "measured" can."""
    return word in _PARTICIPLES or (word.endswith("ed") and word.isalpha() and word.islower() and len(word) > 4)
