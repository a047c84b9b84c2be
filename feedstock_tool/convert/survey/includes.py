"""The headers from outside the source that its C, C++ and CUDA files include."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from feedstock_tool.convert.evidence import Finding, Kind, is_vendored
from feedstock_tool.convert.survey.conditions import Truth, all_of, evaluated, negated
from feedstock_tool.convert.survey.files import HEADER_SUFFIXES, SOURCE_SUFFIXES, Files, line_at
from feedstock_tool.files import read_table

_DIRECTIVE = re.compile(
    r"""/\*.*?(?:\*/|\Z)|//[^\n]*|"(?:\\.|[^"\\\n])*"|^[ \t]*\#[ \t]*(\w+)((?:\\\n|[^\n/]|/(?![/*]))*)""",
    re.MULTILINE | re.DOTALL,
)
_TOKEN = re.compile(r"&&|\|\||[<>=!]=|\w+|\S")
# The macros of a CUDA build on Linux. A longer name, such as `USE_CUDA_NCCL`, is an option that is off.
_DEFINED = re.compile(
    r"__(CUDACC|NVCC|CUDA_ARCH|linux|GNUC)__|__cplusplus|CUDA(RT)?_VERSION"
    r"|(\w+_)?((USE|WITH|HAVE|ENABLE)_(CUDA|GPU)|(CUDA|GPU)_(ENABLED|SUPPORT))"
)
_MOST_FILES = 5000


def findings(files: Files) -> Iterator[Finding]:
    """Follows the includes from the project's own sources, so a vendored library counts only where used."""
    folders = {f"{folder}/" for name in files.names for folder in name.split("/")[:-1]}
    # A library that the source brings along may lack the headers of other platforms.
    known = [
        start
        for start in read_table("sources")["headers"]
        if f"{start.partition('/')[0]}/" not in folders - {"cuda/"} or "/" not in start
    ]
    by_name: dict[str, list[str]] = {}
    for name in files.names:
        by_name.setdefault(name.rpartition("/")[2], []).append(name)
    sources = list(files.ending(*SOURCE_SUFFIXES))
    pending = [name for name in sources if not is_vendored(name)] or sources
    seen, has_headers = set(pending), any(files.ending(*HEADER_SUFFIXES))
    yield from _cuda_headers_everywhere(files, [n for n in pending if not n.endswith(".cu")], by_name)
    for file in pending:  # a list that grows by the headers that are found
        for header, is_quoted, line in included(files.text(file), with_cuda=True):
            if found := resolved(header, file, by_name):
                if found not in seen and len(seen) < _MOST_FILES:
                    seen.add(found)
                    pending.append(found)
            elif start := next((start for start in known if header.startswith(start)), None):
                yield Finding(Kind.HEADER, start, file, line)
            elif is_quoted and not has_headers and file.endswith(".cu") and _is_own(header):
                yield Finding(Kind.MISSING_FILE, header, file, line)


def _cuda_headers_everywhere(
    files: Files, sources: list[str], by_name: Mapping[str, list[str]]
) -> list[Finding]:
    """A finding if every C++ file needs the toolkit even without CUDA's macros, so no CPU build can work."""
    found = []
    for source in sources[:20]:
        pending, needed = [source], None
        for file in pending:  # a list that grows by the headers that are found
            for header, _, line in included(files.text(file), with_cuda=False):
                if re.match(r"cuda(_runtime\w*)?\.h|(ATen|c10)/cuda/", header):
                    needed = Finding(Kind.CUDA_HEADERS_EVERYWHERE, header, file, line)
                elif (own := resolved(header, file, by_name)) and own not in pending and len(pending) < 100:
                    pending.append(own)
        if needed is None:
            return []
        found.append(needed)
    return found[:1]


def _is_own(header: str) -> bool:
    """Whether a quoted header must be the project's own. CUDA's and the system's are often quoted too."""
    is_foreign = re.match(
        r"cu|device_|driver_|vector_|math|std|string|float|limits|assert|time|Python", header
    )
    return not is_foreign and header.endswith(HEADER_SUFFIXES) and "/" not in header.removeprefix("../")


def resolved(header: str, includer: str, by_name: Mapping[str, list[str]]) -> str | None:
    """The source's file that an `#include` means.

    The search path is unknown, so this is the nearest file whose path ends in `header`.
    """
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), header))
    alike = by_name.get(header.rpartition("/")[2], [])
    fitting = [name for name in alike if name == beside or f"/{name}".endswith(f"/{header}")]
    return max(fitting, key=lambda name: len(posixpath.commonpath([name, includer])), default=None)


def included(text: str, with_cuda: bool, surely: bool = False) -> Iterator[tuple[str, bool, int]]:
    """Each header that a build with no further options may read, whether it is quoted, and its line.

    With `surely`, a header is left out if a condition around it is in doubt.
    """
    defined: set[str] = set()
    blocks: list[tuple[Truth, Truth]] = []  # whether each is read, and whether all before it were passed over
    for found in _DIRECTIVE.finditer(text):
        name, rest = found[1], (found[2] or "").replace("\\\n", " ").strip()
        if name in ("if", "ifdef", "ifndef"):
            truth = _holds(f"!{rest}" if name == "ifndef" else rest, defined, with_cuda)
            blocks.append((truth, negated(truth)))
        elif name in ("elif", "else") and blocks:
            truth, is_left = _holds(rest, defined, with_cuda) if name == "elif" else True, blocks[-1][1]
            blocks[-1] = all_of([is_left, truth]), all_of([is_left, negated(truth)])
        elif name == "endif":
            del blocks[-1:]
        elif name and all(truth if surely else truth is not False for truth, _ in blocks):
            if name == "define":
                defined.update(_TOKEN.findall(rest)[:1])
            elif name == "include" and (header := re.match(r'([<"])([^>"]+)', rest)):
                yield header[2], header[1] == '"', line_at(text, found.start())


def _holds(condition: str, defined: set[str], with_cuda: bool) -> Truth:
    def atom(tokens: list[str]) -> Truth:
        if len(tokens) != 1:  # a comparison, which can hold only of what is defined
            names = [token for token in tokens if token.isidentifier()]
            return (
                None if any(name in defined or name.startswith(("__", "CUDA")) for name in names) else False
            )
        is_predefined = _DEFINED.fullmatch(tokens[0]) and (
            with_cuda or not re.search("CUDA|GPU|NVCC", tokens[0])
        )
        return tokens[0] in defined or bool(is_predefined or re.match("[1-9]", tokens[0]))

    tokens = [token for token in _TOKEN.findall(condition) if token != "defined"]
    return evaluated(tokens, atom, ("||", "&&", "!"))
