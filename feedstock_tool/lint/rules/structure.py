"""A recipe's keys, their order, and the values that name its package."""

import itertools
import re
from collections.abc import Iterator
from functools import cache

from feedstock_tool.diagnostics import closest
from feedstock_tool.files import read_table
from feedstock_tool.lint.rule import Context, Fault, Severity, replacing, rule
from feedstock_tool.names import is_package_name
from feedstock_tool.recipe.discovery import FORGE_CONFIG
from feedstock_tool.recipe.model import Job, Output, Recipe, is_static
from feedstock_tool.versions import parse_version
from feedstock_tool.yaml_nodes import Node

_LISTS = ("source", "outputs", "tests")
_BESIDE_THE_PACKAGE = ("about", "extra", "source", "test", "requires", "commands", "imports", "source_files")
_OTHER_FORMAT = {
    "home": "homepage",
    "dev_url": "repository",
    "doc_url": "documentation",
    "run_constrained": "run_constraints",
    "test": "tests",
}


@cache
def _known_keys(is_v1: bool) -> dict[str, list[str]]:
    return {name: keys.split() for name, keys in read_table("recipe_keys")["v1" if is_v1 else "v0"].items()}


def _sections(job: Job) -> Iterator[tuple[str, Node]]:
    """Each section of the recipe and of its outputs, and each item of a section that is a list."""
    known = _known_keys(job.feedstock.is_v1)
    yield "top", job.native
    for holder in (job.native, *job.native["outputs"].items):
        for name, node in holder.mapping.items():
            if name in known:
                yield from ((name, item) for item in (node.items if name in _LISTS else [node]))


def _inner_sections(job: Job) -> Iterator[tuple[str, Node]]:
    """The mappings inside those sections that have fixed keys, named as in `build.python`."""
    known = _known_keys(job.feedstock.is_v1)
    for section, node in _sections(job):
        inner = ((f"{section}.{key}", value) for key, value in node.mapping.items() if value.mapping)
        yield from ((name, value) for name, value in inner if name in known)


@rule(
    Severity.ERROR,
    bad="""
requirements:
  run:
    - numpy
  run:
    - scipy
""",
    good="""
requirements:
  run:
    - numpy
    - scipy
""",
)
def duplicate_key(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A key stands twice in one variant.

    The last one wins, and the first is lost without a word. Keys under selectors that exclude each other are
    fine. rattler-build refuses any. In meta.yaml it is an error only where a list or mapping that makes the
    package is lost.
    """
    files = [*{id(job.native): job.native for job in recipe.jobs}.values(), recipe.forge_config]
    files += (
        nodes[0]
        for variants in recipe.variants
        for nodes in variants.nodes.values()
        if nodes[0].replaced is not None
    )
    for node in (node for document in files for node in document.walk() if node.replaced is not None):
        earlier = node.replaced
        assert earlier is not None
        first, second = earlier.key_location, node.key_location
        key = node.key.text if node.key else ""
        is_equal = [n.text.lower() for n in earlier.walk()] == [n.text.lower() for n in node.walk()]
        is_lost = (
            earlier and not is_equal and not isinstance(earlier.value, str) and key not in _BESIDE_THE_PACKAGE
        )
        is_harmless = second.path.name == FORGE_CONFIG or not (is_lost or recipe.feedstock.is_v1)
        if not (key == "skip" and is_equal):
            message = f"`{key}` is given again; this hides the one on line {first.line}"
            help = "merge the two, or give them selectors that exclude each other"
            yield Fault(second, message, help, severity=Severity.WARNING if is_harmless else Severity.ERROR)


@rule(
    Severity.ERROR,
    bad="""
requirments:
  run:
    - numpy
""",
    good="""
requirements:
  run:
    - numpy
""",
)
def unknown_key(job: Job, context: Context) -> Iterator[Fault]:
    """A key is not one that its section has.

    conda-build ignores it, so a misspelt one loses all that it holds; rattler-build refuses it. In meta.yaml,
    one that resembles no real key, or is only descriptive, gives a warning.
    """
    is_v1 = job.feedstock.is_v1
    for section, node in (*_sections(job), *_inner_sections(job)):
        known = _known_keys(is_v1)[section]
        for key, value in node.mapping.items():
            if key not in known:
                renamed = _OTHER_FORMAT if is_v1 else {new: old for old, new in _OTHER_FORMAT.items()}
                meant = renamed[key] if renamed.get(key) in known else closest(key, known, 0.8)
                homes = [name for name, keys in _known_keys(is_v1).items() if key in keys and name != "top"]
                is_error = (is_v1 and "." not in section and section != "tests") or (
                    meant and not section.startswith(("about", "test"))
                )
                where = "a recipe" if section == "top" else f"`{section}`"
                help = f"move it under `{homes[0]}`" if homes else "remove it, or check its spelling"
                help = f"did you mean `{meant}`?" if meant else help
                yield Fault(
                    value.key_location,
                    f"{where} has no key `{key}`",
                    help,
                    replacing(value.key_location, f"{key}:", f"{meant}:")
                    if renamed.get(key) == meant and meant not in node.mapping and key[:4] != "test"
                    else None,
                    severity=Severity.ERROR if is_error else Severity.WARNING,
                )


@rule(
    Severity.ERROR,
    bad="""
requirements:
  run:
    - numpy: 2
""",
    good="""
requirements:
  run:
    - numpy
""",
)
def wrong_type(job: Job, context: Context) -> Iterator[Fault]:
    """A section or requirement has the wrong shape.

    Sections are mappings, requirements are lines of text, and maintainers are a list.
    """
    for section, node in _sections(job):
        is_short_form = (
            section == "requirements" and node is not job.native["requirements"] and not job.feedstock.is_v1
        )
        if node and not node.mapping and not is_short_form:
            yield Fault(node.location, f"`{section}` must be a mapping", "write `key: value` lines below it")
        for name in ("build", "host", "run") if section == "requirements" else ():
            for item in node[name].items:
                if not isinstance(item.value, str):
                    yield Fault(
                        item.location,
                        "a requirement must be a line of text",
                        "write `name >=1.2`, with no `:`",
                    )
    for section, node in _sections(job):
        script = node["commands" if section == "test" else "script"]
        for item in (script["content"] if script.mapping else script).items if section != "top" else ():
            if item.mapping:
                yield Fault(
                    item.location,
                    "YAML reads this command as a mapping",
                    "quote it, because of its `:`",
                    None,
                    Severity.WARNING if section == "tests" else None,
                )
    if (maintainers := job.document["extra"]["recipe-maintainers"]) and not isinstance(
        maintainers.value, list
    ):
        yield Fault(
            maintainers.location,
            "`recipe-maintainers` must be a list",
            "put `- ` before each handle",
            None,
            Severity.WARNING,
        )


@rule(
    Severity.WARNING,
    bad="""
requirements:
  run:
    - numpy
  host:
    - pip
""",
    good="""
requirements:
  host:
    - pip
  run:
    - numpy
""",
)
def key_order(job: Job, context: Context) -> Iterator[Fault]:
    """The sections, or `build`, `host` and `run`, are not in conda-forge's order.

    Reviewers look for each in its usual place.
    """
    for node, order in (
        (job.native, _known_keys(job.feedstock.is_v1)["top"]),
        (job.native["requirements"], ["build", "host", "run"]),
    ):
        keys = [key for key in node.mapping if key in order]
        for earlier, key in itertools.pairwise(keys):
            if order.index(key) < order.index(earlier):
                yield Fault(
                    node[key].key_location,
                    f"`{key}` belongs before `{earlier}`",
                    f"the order is {', '.join(order)}",
                )
                break


@rule(
    Severity.ERROR,
    bad="""
package:
  name: Tern
  version: 1
""",
    good="""
package:
  name: tern
  version: 1
""",
)
def invalid_name(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """The package has no name, or one that conda does not allow.

    A name holds only lower-case letters, digits, `-`, `_` and `.`.
    """
    if (
        is_static(output.name)
        and not is_package_name(output.name.strip())
        and output.node["type"].text != "wheel"
    ):
        message = f"`{output.name}` is not a conda package name" if output.name else "the package has no name"
        yield Fault(output.name_node.location, message, "use lower-case letters, digits, `-`, `_` and `.`")


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
  version: 1.0-rc1
""",
    good="""
package:
  name: tern
  version: 1.0rc1
""",
)
def invalid_version(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """The package has no version, or one that conda does not allow.

    A `-` separates the parts of a package's file name, so a version cannot hold one.
    """
    version = output.version.strip()
    if is_static(version) and ("-" in version or parse_version(version) is None):
        message = f"`{version}` is not a conda version" if version else "the package has no version"
        yield Fault(output.version_node.location, message, "use digits, letters, `.` and `_`")
    elif re.fullmatch(r"[0-9a-f]{32,}", version):
        yield Fault(
            output.version_node.location,
            "the version is a hash",
            "give the release's number",
            None,
            Severity.WARNING,
        )


@rule(Severity.ERROR, bad="build:\n  string: cuda-12_0", good="build:\n  string: cuda12_0")
def invalid_build_string(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """The build string holds a character that conda-build does not allow.

    It is a part of the package's file name and of match specs, so a `-`, a space or a `*` cannot be in it.
    """
    string = output.node["build"]["string"]
    is_checked = string and not job.feedstock.is_v1 and is_static(output.build_string)
    if is_checked and (found := re.search(r"""[-=@#%^&*:;"'\\|<>?/ !]""", output.build_string.strip())):
        message = f"a build string cannot hold `{found[0]}`"
        yield Fault(string.location, message, "use letters, digits, `.`, `+` and `_`")


@rule(
    Severity.WARNING,
    bad="build:\n  noarch: generic",
    good="""
build:
  number: 0
  noarch: generic
""",
)
def build_number(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """The build number is missing, or is not a whole number.

    Without one, a bot has nothing to raise. One that is no number is an error.
    """
    number = output.node["build"]["number"] or output.node["number"] or job.document["build"]["number"]
    if not number:
        yield Fault(
            job.document["build"].key_location, "the recipe has no build number", "add `number: 0` to `build`"
        )
    elif is_static(number.text) and not re.fullmatch(r"\s*[0-9]+\s*", number.text):
        yield Fault(
            number.location,
            f"`{number.text}` is not a build number",
            "use a whole number",
            severity=Severity.ERROR,
        )


@rule(Severity.WARNING, bad="extra:\n  feedstock-name: tern-feedstock", good="extra:\n  feedstock-name: tern")
def feedstock_name(job: Job, context: Context) -> Iterator[Fault]:
    """`feedstock-name` ends in `-feedstock`.

    conda-smithy adds that ending itself.
    """
    if (name := job.document["extra"]["feedstock-name"]).text.endswith("-feedstock"):
        fix = replacing(name.location, name.text, name.text.removesuffix("-feedstock"))
        yield Fault(
            name.location, "the feedstock's name would end in `-feedstock` twice", "take the ending off", fix
        )
