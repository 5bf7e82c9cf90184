"""MathML on one line, in the notation of superscripts and subscripts."""

from selectolax.lexbor import LexborNode

from tidemill.data.documents.readers.notation import formula_index, grouped

_SHIFTS = {"msup": "^", "msub": "_", "msubsup": "_^", "mover": "^", "munder": "_", "munderover": "_^"}
_SEPARATORS = {"mtable": "; ", "mtr": ", "}


def formula_text(node: LexborNode) -> str:
    """Return a formula, or any part of one, as text."""
    tag = (node.tag or "").rpartition(":")[2]
    if tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    if not (parts := [formula_text(child) for child in node.iter() if child.is_element_node]):
        return " ".join(node.text().split()) or " " * (tag in ("mspace", "mtext"))
    first, *others = parts
    if tag in _SHIFTS:
        return first + "".join(formula_index(*each) for each in zip(_SHIFTS[tag], others, strict=False))
    match tag:
        case "mfrac":
            return f" {'/'.join(map(grouped, parts))} "
        case "msqrt":
            return f"√{grouped(''.join(parts))}"
        case "mroot":
            return f"{formula_index('^', ''.join(others))}√{grouped(first)}"
        case "mfenced":
            return f"{node.attrs.get('open', '(') or ''}{', '.join(parts)}{node.attrs.get('close', ')') or ''}"
    return _SEPARATORS.get(tag, "").join(parts)
