"""Which split (training, validation, calibration, tuning, test) a place in a document belongs to.

The split follows from the document's digest and the place alone. It survives other documents coming and going, and a
better extractor moves only the text at the edge of a place.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence

from tidemill.data.documents.corpus import Document


def splits_of(document: Document, starts: Sequence[int], shares: Mapping[str, float], purpose: str) -> list[str]:
    """Return the split of each piece of the document, given where in its text the pieces start.

    A place is a page; in a document too short for every split to get a page, it is an equal part of a page's pieces.
    Places are dealt out in a cycle that starts at a hash, so that every document gives each split its share, where a
    hash for each place would leave a small corpus without some split. Calls with another `purpose` divide the document
    independently.
    """
    total = sum(shares.values())
    cycle = math.ceil(round(total / min(share for share in shares.values() if share > 0), 9))
    bands = math.ceil(cycle / max(document.pages, 1))
    phase = int.from_bytes(hashlib.sha256(f"{purpose}:{document.id}".encode()).digest()[:4]) / 2**32

    def split_at(place: int) -> str:
        position = (phase + place % cycle / cycle) % 1 * total
        for split, share in shares.items():
            position -= share
            if position < 0:
                return split
        return max(shares, key=shares.__getitem__)

    pages = [document.page_at(start) for start in starts]
    on_page, before = Counter(pages), Counter[int]()
    splits = []
    for page in pages:
        splits.append(split_at((page - 1) * bands + before[page] * bands // on_page[page]))
        before[page] += 1
    return splits
