"""Removing what a browser does not show."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from tidemill.data.documents.readers.writer import Writer

_NOT_TEXT = {
    "script": "script, style, template, noscript, noembed, noframes",
    "picture": "svg, canvas, video, audio",
    "embedded_object": "iframe, embed",
    "control": "select, textarea, datalist, dialog:not([open])",
    "ruby": "rt, rp",
    "struck_text": "del, s, strike",
}
# The classes by which the common frameworks hide an element, since a saved page often lacks their style sheets.
_USUALLY_HIDDEN = (
    '[hidden]:not([hidden="until-found"]), .hidden, .d-none, .sr-only, .visually-hidden, .screen-reader-text'
)
_SHOWN_ON_WIDE_SCREENS = re.compile(
    r"\b(?:(?:sm|md|lg|xl):(?:block|flex|grid|inline|table)|d-(?:sm|md|lg|xl)-(?!none))"
)
_HIDES = re.compile(
    r"(?i)(?<![-\w])(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse)|(?:left|text-indent)\s*:\s*-\d{4,}px)"
)
_HIDES_OWN_TEXT = re.compile(r"(?i)(?<![-\w])(?:font-size|opacity)\s*:\s*0(?:px|pt|em)?\s*(?:[;!]|$)")
_SHOWS = re.compile(r"(?i)(?<![-\w])(?:display\s*:\s*(?!none)\w|visibility\s*:\s*visible)")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_UP_TO_A_BRACE = re.compile(r"([^{}]*)([{}]|\Z)")


def remove_hidden(page: LexborHTMLParser, writer: Writer, linked_styles: Iterable[str] = ()) -> None:
    """Remove scripts, controls and hidden elements from the page, and count them."""
    styles = [*linked_styles, *(each.text() for each in page.css('style:not([media="print"])'))]
    hiding, showing = [], []
    for selector, declarations, is_conditional in (rule for style in styles for rule in _rules(style)):
        if _HIDES.search(declarations) and not is_conditional:
            hiding.append(selector)
        elif _SHOWS.search(declarations):
            showing += [each for each in selector.split(",") if re.search(r"[.#\[]", each)]
    for reason, selector in _NOT_TEXT.items():
        remove(page.css(f"body :is({selector})"), reason, writer)
    remove([node for node in page.css("body [style]") if _is_hidden_inline(node)], "hidden_text", writer)
    by_rule = {node.mem_id: node for node in _matching(page, [_USUALLY_HIDDEN, *hiding])}
    if by_rule:
        shown = {node.mem_id for node in _matching(page, showing)}
        total = visible_length(page.body)
        nodes = [node for id, node in by_rule.items() if id not in shown and not _is_revealed(node, total)]
        remove(nodes, "hidden_text", writer)


def remove(nodes: Iterable[LexborNode], reason: str, writer: Writer) -> None:
    """Take the nodes out of the page, and count the outermost of them."""
    chosen = {node.mem_id: node for node in nodes}
    outermost = [node for node in chosen.values() if not any(each.mem_id in chosen for each in ancestors(node))]
    for node in outermost:
        text = "" if reason == "script" else node.text(separator=" ")
        if text.strip() or reason in ("script", "picture", "embedded_object"):
            writer.remove(reason, text)
        node.decompose(recursive=False)


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    """Yield the elements around a node, the nearest first."""
    while (parent := node.parent) is not None:
        yield (node := parent)


def visible_length(node: LexborNode | None) -> int:
    """Return the length of the text below a node, without the spaces around its pieces."""
    return len(node.text(strip=True)) if node else 0


def _rules(style: str) -> Iterator[tuple[str, str, bool]]:
    """Yield each rule's selector and declarations, and whether it lies within another, such as `@media`."""
    preludes: list[str] = []
    for text, brace in _UP_TO_A_BRACE.findall(_COMMENT.sub("", style)):
        if brace == "{":
            preludes.append(text.rpartition(";")[2].strip())
        elif preludes:
            selector = preludes.pop()
            if not selector.startswith("@") and not any("print" in prelude for prelude in preludes):
                yield selector, text, bool(preludes)


def _matching(page: LexborHTMLParser, selectors: list[str]) -> Iterator[LexborNode]:
    for selector in dict.fromkeys(selectors):
        with suppress(SelectolaxError):  # a browser too skips a rule that it does not understand
            yield from (
                node for node in page.css(selector) if "::" not in selector and node.tag not in ("html", "body")
            )


def _is_hidden_inline(node: LexborNode) -> bool:
    style = node.attrs.get("style") or ""
    if _HIDES.search(style):
        return node.css_first("math") is None  # the picture that is shown instead has no text
    return bool(_HIDES_OWN_TEXT.search(style)) and not any(child.is_element_node for child in node.iter())


def _is_revealed(node: LexborNode, page_length: int) -> bool:
    """Whether something overrides the rule that hides it. What holds nearly the whole page is shown by a script."""
    if _SHOWS.search(node.attrs.get("style") or "") or _SHOWN_ON_WIDE_SCREENS.search(node.attrs.get("class") or ""):
        return True
    return visible_length(node) > 0.95 * page_length or node.css_first("math") is not None
