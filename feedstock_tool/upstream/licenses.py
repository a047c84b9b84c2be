"""A project's licence as an SPDX expression: from its metadata, or else from the text that it ships."""

import re
from collections.abc import Iterable

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from feedstock_tool.files import read_table

_DEPRECATED = re.compile(r"\b((?:[AL]?GPL|GFDL)-\d\.\d)(\+?)(?![\w.+-])")
_LONGEST_NAME = 200


def spdx_expression(text: object) -> str:
    """The expression with current identifiers, or nothing where the text is none."""
    if not isinstance(text, str) or len(text) >= _LONGEST_NAME:
        return ""
    try:
        found = str(canonicalize_license_expression(text))
    except InvalidLicenseExpression:
        return ""
    return _DEPRECATED.sub(lambda old: old[1] + ("-or-later" if old[2] else "-only"), found)


def named_license(text: object) -> str:
    """The SPDX form of a name that fits only one licence, as `Apache 2.0` does and `BSD` does not."""
    if not isinstance(text, str):
        return ""
    words = re.sub(
        r"(?i)\b(the|licen[sc]e|version|software)\b|\([\w .+-]*\)|[,_-]|\bv(?=\d)", " ", text[:_LONGEST_NAME]
    )
    return spdx_expression(text) or str(
        read_table("license_texts")["names"].get(" ".join(words.lower().split()), "")
    )


def classified_license(classifiers: Iterable[str]) -> str:
    """Several classifiers may mean either AND or OR, so only a single one counts."""
    names = {text.rpartition(" :: ")[2] for text in classifiers if text.startswith("License :: ")}
    names.discard("OSI Approved")
    return named_license(names.pop()) if len(names) == 1 else ""


def license_of_text(text: str) -> str:
    """The licence whose wording a text has, if it has that of exactly one."""
    words = " ".join(re.findall(r"[a-z]+|\d+(?:\.\d+)+", text.lower()))
    fitting = [
        name
        for name, entry in read_table("license_texts")["texts"].items()
        if all(phrase in words for phrase in entry["has"])
        and not any(phrase in words for phrase in entry.get("lacks", ()))
        and len(words) <= entry["longest"]
    ]
    return str(fitting[0]) if len(fitting) == 1 else ""
