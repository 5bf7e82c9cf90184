"""Telling a page's article from the site around it: by the elements' meaning, by their names, and by their links.

When in doubt the text stays, since a menu in the corpus does less harm than a lost paragraph.
"""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from tidemill.data.documents.readers.html.hidden import ancestors, remove, visible_length
from tidemill.data.documents.readers.writer import Writer

MENUS = "nav, [role=navigation], [role=menu], [role=menubar], [role=search], [role=toolbar]"
_ARTICLES = (":is(main, [role=main])", "article")
_AROUND_THE_ARTICLE = {
    "site_header": "header, [role=banner], #header, #masthead, .site-header",
    "site_footer": "footer, [role=contentinfo], #footer, .footer, .site-footer",
    "sidebar": "aside, [role=complementary]",
}
_SECTIONS = ("article", "main", "section", "blockquote", "figure", "table")
_CONSENT_NAME = re.compile(r"(?i)cookie|consent|gdpr|onetrust")
_CONSENT_WORDS = re.compile(r"(?i)cookie|accept|agree")
_NOTICE_NAME = re.compile(r"(?i)banner|notice|note|bar\b|popup|dialog|consent|gdpr|onetrust|law")
_MENU_NAME = re.compile(
    r"(?i)(?<![a-z])(?:nav(?:bar|box|igation)?|menu|breadcrumbs?|sidebar|share|sharing|social|related|pagination|pager"
    r"|skip|editsection|headerlink|anchor|catlinks|footer|toc)(?![a-z])"
)
_LONGEST_NOTICE = 2000
_LONGEST_MENU_ENTRY = 30


def remove_boilerplate(page: LexborHTMLParser, writer: Writer) -> None:
    """Remove menus, the site's header and footer, sidebars and cookie notices, and count them."""
    if (body := page.body) is None:
        return
    prose = _prose_length(body)

    def is_minor(node: LexborNode) -> bool:
        """An element that was left unclosed may hold the article too."""
        return 2 * _prose_length(node) <= prose and node.css_first("main, [role=main]") is None

    remove([node for node in body.css("[class], [id]") if _is_cookie_notice(node)], "cookie_notice", writer)
    remove(filter(is_minor, body.css(MENUS)), "menu", writer)
    for reason, selector in _AROUND_THE_ARTICLE.items():
        nodes = (node for node in body.css(selector) if not any(each.tag in _SECTIONS for each in ancestors(node)))
        remove((node for node in nodes if is_minor(node) and not _has_the_title(node, body)), reason, writer)
    remove((node for node in body.css("[class], [id]") if _is_named_menu(node) and is_minor(node)), "menu", writer)
    buttons = body.css("button:not([aria-expanded], :is(h1, h2, h3, h4, h5, h6, th, dt) *)")
    remove(filter(is_minor, buttons), "control", writer)
    if article := _article(body):
        remove(_outside(article, body), "outside_article", writer)
    elif 4 * prose > visible_length(body):  # or else the links are what the page is for
        remove(filter(_is_row_of_links, body.css("ul, div, p, center")), "menu", writer)


def _article(body: LexborNode) -> LexborNode | None:
    """Return the element that the page marks as its content, if there is one and it holds most of the text."""
    for selector in _ARTICLES:
        found = [node for node in body.css(selector) if not any(each.tag == node.tag for each in ancestors(node))]
        if len(found) == 1 and 2 * _prose_length(found[0]) > _prose_length(body):
            return found[0]
    return None


def _outside(article: LexborNode, body: LexborNode) -> list[LexborNode]:
    """Return all that lies beside the article or beside the elements around it, but for the article's title."""
    path = [article, *ancestors(article)]
    path = path[: next(at for at, node in enumerate(path) if node.mem_id == body.mem_id) + 1]
    kept, has_title = {node.mem_id for node in path}, article.css_first("h1") is not None
    beside = (child for parent in path[1:] for child in parent.iter(include_text=True) if child.mem_id not in kept)
    return [node for node in beside if has_title or not (node.is_element_node and node.css_first("h1"))]


def _has_the_title(node: LexborNode, body: LexborNode) -> bool:
    """Whether it holds the page's only main heading, and that is no link to the site's home page."""
    titles = node.css("h1")
    return len(titles) == 1 == len(body.css("h1")) and _prose_length(titles[0]) > 0


def _prose_length(node: LexborNode) -> int:
    return visible_length(node) - sum(map(visible_length, node.css("a[href]")))


def _names(node: LexborNode) -> str:
    return f"{node.attrs.get('class') or ''} {node.attrs.get('id') or ''}"


def _is_cookie_notice(node: LexborNode) -> bool:
    """A section of a manual or a recipe may be called "cookies" too, but it asks for nothing."""
    if (
        not _CONSENT_NAME.search(names := _names(node))
        or node.tag == "body"
        or node.css_first("h1, main, article, pre")
    ):
        return False
    text = node.text()
    asks = _NOTICE_NAME.search(names) or node.css_first("button, [type=button], [type=submit]")
    return bool(asks and "cookie" in text.lower() + names.lower() and _CONSENT_WORDS.search(text)) and (
        visible_length(node) < _LONGEST_NOTICE
    )


def _is_named_menu(node: LexborNode) -> bool:
    if not _MENU_NAME.search(_names(node)) or node.tag in ("body", "h1", "h2", "h3", "h4", "h5", "h6"):
        return False
    if node.tag == "a":  # such as the ¶ beside a heading; a link that is the heading stays
        return not any(map(str.isalnum, node.text())) or "skip" in _names(node).lower()
    return 2 * _prose_length(node) < visible_length(node) and node.css_first("h1") is None


def _is_row_of_links(node: LexborNode) -> bool:
    links = node.css("a[href]")
    if len(links) < 3 or (length := visible_length(node)) > _LONGEST_MENU_ENTRY * len(links):
        return False
    in_data = node.css_first("h1, th") or any(each.tag in ("td", "li") for each in ancestors(node))
    return 5 * _prose_length(node) < length and not in_data
