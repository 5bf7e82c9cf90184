"""The tokenizer against the reference recipe.

    python -m benchmarks.tokenizer DATA_FOLDER [tokens] [unseen] [training] [memory] [encoding]

The folder holds hindi.jsonl, hinglish.jsonl and english.jsonl, with a sentence in each row's `text` and, for
`unseen`, its origin in `source`.
"""

import argparse
import random
import time
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tokenizers import Tokenizer

from benchmarks import tokenizer_recipe as recipe
from benchmarks.harness import RESULTS, Usage, build, print_table, remembered
from tidemill.core.files import digest_of, read_jsonl, write_jsonl
from tidemill.core.store import Artifact
from tidemill.products.tokenizer.lines import HELD_OUT, TRAINING

Rows = list[dict[str, Any]]
Lines = dict[str, list[str]]
_MODES = {"default": False, "superwords": True}
_LINES = 500_000


def tokens(data: Path, folder: Path) -> Rows:
    """Tokens on the mix's held-out lines. The recipe trains on all other lines of the same files."""
    mix, _ = _built(folder / "tokens", data, "text_mix")
    return _compare(folder / "tokens", data, _by_language(mix.path / HELD_OUT))


def unseen(data: Path, folder: Path) -> Rows:
    """Tokens on each language's smallest source, none of which is trained on."""
    held_out, rest = {}, folder / "unseen"
    rest.mkdir(parents=True, exist_ok=True)
    for language in recipe.SHARES:
        rows = list(read_jsonl(data / f"{language}.jsonl"))
        smallest = Counter(row["source"] for row in rows).most_common()[-1][0]
        held_out[language] = [row["text"] for row in rows if row["source"] == smallest]
        write_jsonl(rest / f"{language}.jsonl", (row for row in rows if row["source"] != smallest))
    return _compare(rest, rest, held_out, held_out_lines=1)


def training(data: Path, folder: Path) -> Rows:
    """Seconds for 500,000 lines. The library has them in memory; the build also reads and saves."""
    with TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        for language, share in recipe.SHARES.items():
            write_jsonl(scratch / f"{language}.jsonl", _spliced(data, language, int(_LINES * share * 1.1)))
        mix, _ = _built(scratch, scratch, "text_mix")
        lines = [row["text"] for row in read_jsonl(mix.path / TRAINING)]
        started = time.monotonic()
        recipe.train(lines)
        seconds = {"bare library": time.monotonic() - started, "drawing the mix": mix.manifest.seconds}
        for mode, superwords in _MODES.items():
            seconds[mode] = _built(scratch, scratch, "tokenizer_json", superwords=superwords)[0].manifest.seconds
    bare = seconds["bare library"]
    return [
        {"step": step, "lines": len(lines), "seconds": each, "ratio": each / bare} for step, each in seconds.items()
    ]


def memory(data: Path, folder: Path) -> Rows:
    """Peak memory of `tidemill build text_mix` for 20,000 lines, as the source grows tenfold and tenfold again."""
    rows = []
    for count in (25_000, 250_000, 2_500_000):
        with TemporaryDirectory(dir=folder) as name:
            source = Path(name, "hindi.jsonl")
            write_jsonl(source, _spliced(data, "hindi", count))
            languages = {"hindi": {"sources": [source]}}
            mix, usage = _built(Path(name), data, "text_mix", lines=20_000, languages=languages)
            read = mix.metrics["languages"]["hindi"]["share_of_source_read"]
            rows.append({"source MB": source.stat().st_size / 1e6, "read": f"{read:.0%}", "peak MB": usage.peak_mb})
    return [row | {"ratio": row["peak MB"] / rows[0]["peak MB"]} for row in rows]


def encoding(data: Path, folder: Path) -> Rows:
    """Processor seconds for one text of a megabyte, and its time per byte over that of a tenth of it."""
    lines = [row["text"] for language in recipe.SHARES for row in read_jsonl(data / f"{language}.jsonl")]
    prose = " ".join(random.Random(0).choices(lines, k=20_000))
    words = "".join(each for each in prose if each == " " or unicodedata.category(each)[0] in "LM").split()
    texts = {
        "ordinary prose": prose,
        "no spaces": "".join(words),
        "no punctuation": " ".join(words),
        "one letter": "a" * 10**6,
        "only spaces": " " * 10**6,
    }
    rows = []
    for mode, superwords in _MODES.items():
        tokenizer = _tokenizer(folder / "tokens", data, superwords=superwords)
        for name, text in texts.items():
            tenth, whole = (_encoding_seconds(tokenizer, text, size) for size in (10**5, 10**6))
            rows.append({"mode": mode, "text": name, "seconds": whole, "per byte, against 100 kB": whole / tenth / 10})
    return rows


def _compare(project: Path, data: Path, held_out: Lines, **settings: Any) -> Rows:
    excluded = {line for lines in held_out.values() for line in lines}
    texts = (row["text"] for language in recipe.SHARES for row in read_jsonl(data / f"{language}.jsonl"))
    # No language of a small folder reaches its share of 500,000 lines, so interleaving them takes all.
    usable = (text for text in texts if len(text) >= 15 and unicodedata.normalize("NFC", text).strip() not in excluded)
    tokenizers = {"recipe": recipe.train(islice(usable, _LINES))}
    tokenizers |= {mode: _tokenizer(project, data, superwords=each, **settings) for mode, each in _MODES.items()}
    rows = []
    for language, lines in (held_out | {"all": list(chain(*held_out.values()))}).items():
        counts = {name: sum(map(len, each.encode_batch_fast(lines))) for name, each in tokenizers.items()}
        words = sum(len(line.split()) for line in lines)
        rows.append(
            {"language": language, "lines": len(lines), "ceiling": recipe.CEILINGS.get(language, "")}
            | {name: count / words for name, count in counts.items()}
            | {f"{mode} against recipe": f"{counts[mode] / counts['recipe'] - 1:+.2%}" for mode in _MODES}
        )
    return rows


def _built(folder: Path, data: Path, key: str, **settings: Any) -> tuple[Artifact, Usage]:
    shares = recipe.SHARES.items()
    languages = {name: {"share": share, "sources": [data.absolute() / f"{name}.jsonl"]} for name, share in shares}
    table = {"preset": "production", "products": ["tokenizer"], "tokenizer": {"languages": languages} | settings}
    table["gates"] = {"tokenizer_json": {"few_tokens_per_word": "warn"}}  # a miss is a result here
    project, usage = build(folder, table, key)
    artifact = project.store.find_latest(key)
    if usage.status or not artifact:
        raise SystemExit(f"{key} did not build.")
    return artifact, usage


def _tokenizer(folder: Path, data: Path, **settings: Any) -> Tokenizer:
    return Tokenizer.from_file(str(_built(folder, data, "tokenizer_json", **settings)[0].path / "tokenizer.json"))


def _by_language(path: Path) -> Lines:
    return {name: [row["text"] for row in read_jsonl(path) if row["language"] == name] for name in recipe.SHARES}


def _spliced(data: Path, language: str, count: int) -> Iterator[dict[str, str]]:
    """As many lines as wanted, nearly all distinct: the first half of one real line and the second of another."""
    lines, chance = [row["text"].split() for row in read_jsonl(data / f"{language}.jsonl")], random.Random(0)
    for first in islice(cycle(lines), count):
        second = chance.choice(lines)
        yield {"text": " ".join(first[: len(first) // 2 + 1] + second[len(second) // 2 :])}


def _encoding_seconds(tokenizer: Tokenizer, text: str, size: int) -> float:
    """The best of three, since noise only adds."""
    text = (text.encode() * (size // len(text.encode()) + 1))[:size].decode(errors="ignore")
    seconds = []
    for _ in range(3):
        started = time.process_time()
        tokenizer.encode(text)
        seconds.append(time.process_time() - started)
    return min(seconds)


def main() -> None:
    parts = {part.__name__: part for part in (tokens, unseen, training, memory, encoding)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    folder = RESULTS / "tokenizer" / digest_of(str(arguments.data.resolve()))[:8]
    folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts or parts:
        rows = remembered(folder / f"{name}.json", partial(parts[name], arguments.data, folder))
        print(f"\n{parts[name].__doc__}")
        print_table(rows)


if __name__ == "__main__":
    main()
