"""Office's equations (OMML) on one line, in the notation of superscripts and subscripts: `(a+b)/2`, `x^{n+1}`."""

from tidemill.data.documents.readers.archive import Element, local_name
from tidemill.data.documents.readers.notation import formula_index, grouped

MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"


def equation_text(element: Element | None) -> str:
    """Return an equation, or any part of one, as text."""
    if element is None:
        return ""

    def part(name: str) -> str:
        return equation_text(element.find(MATH + name))

    def parts(name: str) -> list[str]:
        return [equation_text(each) for each in element.iterfind(MATH + name)]

    match local_name(element):
        case "t":
            return element.text or ""
        case "del" | "moveFrom":
            return ""
        case "f" if _property(element, "type") == "noBar":
            return f"{part('num')} choose {part('den')}"
        case "f":
            return _fraction(element, grouped(part("num")), grouped(part("den")))
        case "sSup" | "sSub" | "sSubSup":
            return part("e") + formula_index("_", part("sub")) + formula_index("^", part("sup"))
        case "sPre":
            return formula_index("_", part("sub")) + formula_index("^", part("sup")) + part("e")
        case "limLow" | "limUpp":
            return part("e") + formula_index("_" if local_name(element) == "limLow" else "^", part("lim"))
        case "rad":
            return f"{formula_index('^', part('deg'))}√{grouped(part('e'))}"
        case "nary":
            limits = formula_index("_", part("sub")) + formula_index("^", part("sup"))
            return f"{_property(element, 'chr', '∫')}{limits} {part('e')}"
        case "d":
            inside = _property(element, "sepChr", "|").join(parts("e"))
            return _property(element, "begChr", "(") + inside + _property(element, "endChr", ")")
        case "func":
            return f"{part('fName')} {part('e')}"
        case "acc":
            return part("e") + _property(element, "chr", "\u0302")
        case "bar":
            return f"{grouped(part('e'))}\u0305"
        case "m":
            return "; ".join(parts("mr"))
        case "mr":
            return ", ".join(parts("e"))
        case "eqArr":
            return "; ".join(parts("e"))
        case "oMathPara":
            return "\n".join(parts("oMath"))
    return "".join(map(equation_text, element))


def _property(element: Element, name: str, default: str = "") -> str:
    found = element.find(f"{element.tag}Pr/{MATH}{name}")
    return default if found is None else str(found.get(f"{MATH}val", default))


def _fraction(element: Element, numerator: str, denominator: str) -> str:
    """Spaces keep a fraction from running into its neighbours: 2½ is not 21/2."""
    before, after = (each is not None for each in (element.getprevious(), element.getnext()))
    return f"{' ' * before}{numerator}/{denominator}{' ' * after}"
