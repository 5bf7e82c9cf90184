"""Seeded lines of made-up Hindi, English and Japanese, with the repetition that merges need."""

import random

from tidemill.core.files import write_jsonl

_WORDS = {
    "hindi": (
        "यह वह एक बड़ा छोटी",
        "किताब लड़की पानी शहर ज़मीन विद्यालय नदी पहाड़",
        "के_लिए के_साथ के_बाद की_तरह",
        "घर खेत बाज़ार गाँव परिवार मंदिर",
        "में_है। से_आया_था। को_देख_रही_है। पर_मिलेगा।",
    ),
    "english": (
        "The A One_more Every That",
        "pump valve keeper river ledger engine garden signal",
        "stands_in_the is_part_of_the runs_to_the isn't_near_the",
        "old grey northern second quiet narrow",
        "tank. mill. bridge, too. yard?",
    ),
    "japanese": (
        "今日は 明日は 昨日も 毎朝 時々",
        "先生が 子供が 友達と 家族で 会社の人が 学生が",
        "新しい 古い 小さな 静かな 有名な",
        "図書館へ 公園へ 駅まで 学校へ 店へ",
        "行きます。 歩いて行きました。 行くそうです。 来ませんでした。",
    ),
}


def sentences(language, count, seed=0):
    """Distinct ones; there are some thousands in each language."""
    chance, found = random.Random(seed), {}
    gap = "" if language == "japanese" else " "
    while len(found) < count:
        found[gap.join(chance.choice(slot.split()) for slot in _WORDS[language]).replace("_", " ")] = None
    return list(found)


def write_texts(path, texts):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_jsonl(path, ({"text": text} for text in texts))
    return path
