"""Ways of walking through values that neither the standard library nor more-itertools has."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

T = TypeVar("T")


def nested_values(value: Any) -> Iterator[Any]:
    """Yield the value itself, and then every value in its mappings and lists, at any depth."""
    yield value
    if isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from nested_values(each)


def batches_reaching(size: int, items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Yield the items in batches that end as soon as their sizes add up to `size`. The last may be smaller."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size_of(item)
        if total >= size:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
