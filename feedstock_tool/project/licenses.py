"""A project's licence as an SPDX expression: from its metadata, or else from the text that it ships."""

import re
from collections.abc import Iterable, Sequence

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from feedstock_tool.archives import Tree
from feedstock_tool.files import read_table

_LICENSE_FILE = re.compile(r"(?i)(\w+[.-])?((un)?licen[cs]e|copying|notice)([._-][\w.-]*)?(?<!\.py)")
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


def license_in(source: Tree, names: Sequence[str]) -> str:
    """The licence of the one licence file at the top, by its wording."""
    depth = min((name.count("/") for name in names), default=0)
    top = [source[name] for name in names if name.count("/") == depth and "notice" not in name.lower()]
    return license_of_text(top[0].text()) if len(top) == 1 else ""


def is_license_file(name: str) -> bool:
    return _LICENSE_FILE.fullmatch(name) is not None


def license_files_in(tree: Tree) -> list[str]:
    def is_license(name: str) -> bool:
        place, _, file = name.rpartition("/")
        if re.fullmatch(r"(?i)licenses|[^/]+\.dist-info/licenses(/.*)?", place):
            return True
        return re.fullmatch(r"([^/]+\.dist-info)?", place) is not None and is_license_file(file)

    found = sorted(name for name, member in tree.items() if member.kind != "directory" and is_license(name))
    return found if any("notice" not in name.lower() for name in found) else []
