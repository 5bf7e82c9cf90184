"""A text's language, from its script and its commonest words."""

from collections import Counter

from tidemill.data.text.scripts import letters_by_script

UNDETERMINED = "und"
_SAMPLE = 12_000
_SLICES = 8

_OF_SCRIPT = {
    "Armenian": "hy", "Bengali": "bn", "Ethiopic": "am", "Georgian": "ka", "Greek": "el", "Gujarati": "gu",
    "Gurmukhi": "pa", "Han": "zh", "Hangul": "ko", "Hebrew": "he", "Japanese": "ja", "Kannada": "kn", "Khmer": "km",
    "Lao": "lo", "Malayalam": "ml", "Myanmar": "my", "Oriya": "or", "Sinhala": "si", "Tamil": "ta", "Telugu": "te",
    "Thaana": "dv", "Thai": "th", "Tibetan": "bo",
}  # fmt: skip
_COMMON_WORDS = {
    "Latin": {
        "en": "the of and to in is that for with are this by be as it from or on not which",
        "fr": "le la les de des du et est une un dans que pour qui sur pas par au sont ce",
        "de": "der die das und ist von den mit nicht zu ein eine für auf dem sich des werden im auch",
        "es": "el la los las de del y que en un una por con para es se no su al como",
        "pt": "os as de do da dos das e que em um uma para com não por se ao é são",
        "it": "il la le di del della che e è un una per con non sono gli nel alla dei si",
        "nl": "de het een van en is dat op te voor met zijn niet aan ook door wordt bij als deze",
        "sv": "och att det som en är av för med till den på inte har de ett om kan från eller",
        "da": "og at det som en er af for med til den på ikke har de et om kan fra blev",
        "no": "og å det som en er av for med til den på ikke har de et om kan fra ble",
        "fi": "ja on ei että se oli ovat tai myös kun mutta joka sekä kuin voi mukaan ole sen jos tämä",
        "pl": "i w na z do się nie że jest oraz od przez dla jak po lub są który tym jego",
        "cs": "a v se na je že do pro jako nebo jsou který od po při také být podle ve jeho",
        "ro": "și de în la cu este pe care din pentru un nu sau sunt mai se ale prin fi că",
        "hu": "a az és hogy nem is egy van meg vagy mint csak de már volt kell ez el szerint által",
        "tr": "ve bir bu için ile da de olarak olan daha çok gibi veya en her kadar sonra ise göre ancak",
        "id": "yang dan di dengan untuk dari ini itu pada tidak dalam adalah atau akan ke oleh juga dapat sebagai ada",
        "vi": "và của là có trong được các cho không những với một người này để đã khi về từ theo",
        "la": "et ut in est non ad cum sed qui quod ex per dolor ipsum sit amet aut enim quae sunt",
    },
    "Cyrillic": {
        "ru": "и в не на что с по как это из для от к или при он его также был все",
        "uk": "і в не на що з та як це із для від до або при він його також був є",
        "bg": "и в не на че с за като това от да се е са или при той ще които към",
    },
    "Devanagari": {
        "hi": "के है में की और से का को हैं पर यह कि लिए एक किया",
        "mr": "आहे आणि या व हे आहेत मध्ये नाही ते त्या केले होते साठी हा किंवा",
        "ne": "र छ मा को पनि छन् गर्न यो भएको लागि हो तथा गरेको थियो हुने",
    },
    "Arabic": {
        "ar": "في من على أن إلى عن التي هذا مع هذه الذي أو كان ما لا",
        "fa": "و در به از که را این است با برای آن یک شود می های",
        "ur": "کے میں کی ہے اور سے کا کو نے ہیں پر یہ کہ بھی ایک",
    },
}
_WORDS = {script: {code: words.split() for code, words in each.items()} for script, each in _COMMON_WORDS.items()}
COMMON_LATIN_WORDS = frozenset(word for words in _WORDS["Latin"].values() for word in words if len(word) > 2)


def language_of(text: str) -> str:
    """An ISO 639-1 code, or `und`."""
    step = max(len(text), _SAMPLE) // _SLICES + 1
    sample = " ".join(text[at : at + _SAMPLE // _SLICES + 1] for at in range(0, len(text), step))
    letters = letters_by_script(sample)
    if not letters:
        return UNDETERMINED
    # Documents in other scripts are full of Latin names and code, and say more with fewer letters.
    script = max(letters, key=lambda name: letters[name] * (1 if name == "Latin" else 3))
    if script not in _WORDS:
        return _OF_SCRIPT.get(script, UNDETERMINED)
    words = Counter(sample.lower().split())
    scores = {code: sum(words[word] ** 0.5 for word in common) for code, common in _WORDS[script].items()}
    best = max(scores, key=scores.__getitem__)
    return best if sum(words[word] for word in _WORDS[script][best]) >= 0.04 * words.total() else UNDETERMINED
