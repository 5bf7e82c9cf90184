"""BM25, the ranking metrics, and telling languages apart."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from tidemill.data.retrieval.bm25 import terms, top_k
from tidemill.data.retrieval.metrics import ndcg, overlap, paired_interval
from tidemill.data.text.language import language_of

CORPUS = {
    "common": "the pump and the valve and the tank",
    "rare": "A cistern, lined with resin.",
    "japanese": "貯水槽は丘のふもとにあります。",
    "hindi": "टंकी पहाड़ी के नीचे है।",
    "other hindi": "टोकी पहाड़ा को नीचा हो।",
}


@pytest.mark.parametrize(("query", "best"), [("CISTERN?", "rare"), ("貯水槽はどこ", "japanese"), ("टंकी", "hindi")])
def test_bm25_finds_a_passage_in_any_script(query, best):
    assert top_k(CORPUS, {"q": query}, 2)["q"][0] == best


def test_bm25_weighs_rare_words_and_short_passages_higher():
    corpus = {"long": "pump " + "rope " * 30, "short": "pump rope", "rare": "valve rope", "more": "pump bell"}

    assert top_k(corpus, {"q": "pump valve"}, 9)["q"] == ["rare", "short", "more", "long"]


def test_terms_keep_vowel_signs_and_fold_full_width_letters():
    assert terms("किताब ＰＤＦ文書だ") == ["किताब", "pdf", "文書", "書だ"]


@given(st.lists(st.integers(0, 3), min_size=2, max_size=25))
def test_ndcg_agrees_with_scikit_learn(gains):
    ranking = [str(at) for at in range(len(gains))]

    expected = ndcg_score([gains], [list(range(len(gains), 0, -1))], k=10)

    assert ndcg(ranking, dict(zip(ranking, gains, strict=True))) == pytest.approx(expected)


def test_a_relevant_passage_that_was_not_retrieved_lowers_ndcg():
    assert ndcg(["a"], {"a": 1, "b": 1}) == pytest.approx(0.6131, abs=1e-4)


def test_overlap_ignores_order_and_what_lies_below_k():
    assert overlap("bacd", "abdc", 3) == pytest.approx(2 / 3)


def test_the_interval_is_seeded_and_tells_a_steady_loss_from_noise():
    baseline = [at / 100 for at in range(100)]
    noisy = [score + (0.2 if at % 2 else -0.21) for at, score in enumerate(baseline)]

    assert paired_interval([score - 0.005 for score in baseline], baseline).high < 0
    assert paired_interval(noisy, baseline) == paired_interval(noisy, baseline)
    assert paired_interval(noisy, baseline) == pytest.approx((-0.005, -0.045, 0.035), abs=0.006)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("The tank is at the foot of the ridge.", "en"),
        ("La citerne est au pied de la colline.", "fr"),
        ("OpenChain の要件を満たす", "ja"),
        ("水箱在山脚下", "zh"),
        (CORPUS["hindi"], "hi"),
        ("Бак стоит под холмом, и вода идёт к нему по трубе.", "ru"),
        ("I am still waiting on my card?", "en"),
        ("Die Band The Who spielte dort mit The Kinks und The Animals vor vollem Haus, schreibt die Zeitung.", "de"),
        ("12 + 7", "und"),
    ],
)
def test_a_language_is_named_by_its_iso_code(text, language):
    assert language_of(text) == language
