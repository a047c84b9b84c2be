"""Where a recipe's source comes from."""

import hashlib
import re
from collections.abc import Iterator

from feedstock_tool.diagnostics import did_you_mean
from feedstock_tool.files import is_within
from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.recipe.model import Job, Recipe, is_static
from feedstock_tool.yaml_nodes import Node

_HASH_LENGTHS = {"sha256": 64, "sha512": 128, "sha384": 96, "sha224": 56, "sha1": 40, "md5": 32}
_PLACES = ("url", "path", "git_url", "hg_url", "svn_url")


@rule(
    Severity.WARNING,
    bad="source:\n  url: https://example.org/tern-1.0-cp312-cp312-manylinux_2_28_x86_64.whl",
    good="source:\n  url: https://example.org/tern-1.0.tar.gz",
)
def compiled_wheel(job: Job, context: Context) -> Iterator[Fault]:
    """The source is a compiled wheel.

    It was not built against conda's libraries, and conda-forge does not accept it. In a channel of
    your own it can be the only way.
    """
    if any(url.text.endswith(".whl") and not url.text.endswith("-none-any.whl") for url in job.urls):
        help = "build from source if the recipe is meant for conda-forge"
        yield Fault(job.document["source"].key_location, "the recipe repacks a compiled wheel", help)


@rule(
    Severity.WARNING,
    bad="source:\n  url: https://example.org/tern-1.0-py3-none-any.whl",
    good="source:\n  url: https://example.org/tern-1.0.tar.gz",
)
def pure_wheel(job: Job, context: Context) -> Iterator[Fault]:
    """The source is a pure Python wheel.

    conda-forge prefers the sdist, which has the licence and the tests.
    """
    for url in job.urls:
        if url.text.endswith("-none-any.whl"):
            yield Fault(url.location, "the source is a wheel", "use the sdist, if there is one")


@rule(
    Severity.WARNING,
    bad="source:\n  url: https://pypi.example.io/packages/tern-1.0.tar.gz",
    good="source:\n  url: https://example.org/tern-1.0.tar.gz",
)
def old_pypi_address(job: Job, context: Context) -> Iterator[Fault]:
    """The source comes from PyPI's former `.io` address.

    That address only redirects now.
    """
    for url in job.urls:
        if re.match(r"https?://pypi\.(\w+\.)*io/packages/", url.text):
            yield Fault(url.location, "this is PyPI's former address", "use its `.org` address")


@rule(
    Severity.WARNING,
    bad="source:\n  url: https://example.org/tern-1.0.tar.gz",
    good="""
source:
  url: https://example.org/tern-1.0.tar.gz
  sha256: abababababababababababababababababababababababababababababababab
""",
)
def missing_hash(job: Job, context: Context) -> Iterator[Fault]:
    """A download has no hash.

    Nothing then notices if the file changes, or arrives damaged.
    """
    for source in job.sources:
        if source["url"] and not any(
            key.removeprefix("content_") in _HASH_LENGTHS and source[key] for key in source.mapping
        ):
            yield Fault(source["url"].key_location, "the download has no hash", "add its `sha256`")


@rule(
    Severity.ERROR,
    bad="""
source:
  url: https://example.org/tern-1.0.tar.gz
  sha256: sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=
""",
    good="""
source:
  url: https://example.org/tern-1.0.tar.gz
  sha256: abababababababababababababababababababababababababababababababab
""",
)
def invalid_hash(job: Job, context: Context) -> Iterator[Fault]:
    """A hash is not in hex, or has the wrong length.

    The download then never matches. Nix's forms cannot simply be converted: its hash of a git tree or
    unpacked archive is not the file's.
    """
    for source in (source for source in job.sources if source["url"]):
        for key, node in source.mapping.items():
            length = _HASH_LENGTHS.get(key)
            if length and node.text == hashlib.new(key).hexdigest():
                yield Fault(node.location, "this is the hash of an empty file", "download the source again")
            if (
                length
                and node
                and is_static(node.text)
                and not re.fullmatch(f"[0-9a-fA-F]{{{length}}}", node.text.strip())
            ):
                is_nix = re.match(r"sha\d+[-:]|[0-9a-z]{52}$", node.text)
                message = "this hash is in Nix's form" if is_nix else f"a {key} is {length} hex digits"
                yield Fault(node.location, message, f"download the file, and take its `{key}sum`")


@rule(
    Severity.ERROR,
    bad="""
source:
  url: https://example.org/linux.tgz  # [linux]
  url: https://example.org/other.tgz  # [not linux]
  sha256: abababababababababababababababababababababababababababababababab
""",
    good="""
source:
  url: https://example.org/tern-1.0.tar.gz
  sha256: abababababababababababababababababababababababababababababababab
""",
)
def shared_hash(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """Two different files have one hash.

    One of them will fail to download; a bot that bumps several sources often leaves this. Mirrors of a file,
    which have the same name or are listed together, are fine.
    """
    first: dict[str, tuple[set[str], Node]] = {}
    for source in (source for job in recipe.jobs for source in job.sources):
        digest = source["sha256"] or source["sha512"] or source["md5"]
        names = {url.rpartition("/")[2] for url in source["url"].texts}
        if digest.text and names and is_static(digest.text + "".join(names)):
            other_names, other = first.setdefault(digest.text, (names, digest))
            if not names & other_names:
                where = "" if other.location == digest.location else f", as on line {other.location.line}"
                yield Fault(
                    digest.location,
                    f"different files have this same hash{where}",
                    "give each file its own hash",
                )


@rule(
    Severity.ERROR,
    bad="""
source:
  url: https://example.org/linux.tgz  # [osx]
  url: https://example.org/other.tgz  # [win]
""",
    good="""
source:
  url: https://example.org/linux.tgz  # [linux]
  url: https://example.org/other.tgz  # [not linux]
""",
)
def variant_without_source(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """Some variants have a source, and others have none.

    Those others run the build in an empty folder. It is a warning on a platform that the feedstock does not
    build yet.
    """
    lacking = [
        job
        for job in recipe.jobs
        if not any(s[key] for s in job.sources for key in _PLACES) and not job.guessed
    ]
    having = (
        next((job for job in recipe.jobs if job.sources and job not in lacking), None) if lacking else None
    )
    if having:
        built = [job for job in lacking if job.is_built]
        jobs = tuple(job.id for job in built or lacking)
        severity = Severity.ERROR if built else Severity.WARNING
        help = "add a source for each, or skip them"
        yield Fault(
            having.native["source"].key_location,
            "some variants have no source",
            help,
            severity=severity,
            jobs=jobs,
        )


@rule(
    Severity.ERROR,
    bad="""
source:
  path: ..
  patches:
    - fix.patch
""",
    good="""
source:
  path: ..
  patches:
    - fix.patch
--- recipe/fix.patch
+a line
""",
)
def missing_patch(job: Job, context: Context) -> Iterator[Fault]:
    """A patch file is not in the recipe's folder.

    The build fails after it has fetched the source.
    """
    for patch in (patch for source in job.sources for patch in source["patches"].items):
        is_ours = is_within(job.folder.path / patch.text, job.feedstock.root)  # nothing else is looked at
        if patch.text and is_static(patch.text) and is_ours and not job.folder.has(patch.text):
            help = did_you_mean(patch.text, job.folder.names, "add the file, or remove this line")
            yield Fault(patch.location, f"the patch {patch.text} is not in the recipe's folder", help)


@rule(
    Severity.WARNING,
    bad="""
package:
  version: 1.5.0
source:
  url: https://example.org/tern-1.4.0.tar.gz
""",
    good="""
package:
  version: 1.5.0
source:
  url: https://example.org/tern-1.5.0.tar.gz
""",
)
def stale_address(job: Job, context: Context) -> Iterator[Fault]:
    """The only source's address has another version written into it than the package's.

    The package is then an old release under a new number.
    """
    if len(job.sources) == len(job.urls) == 1 and not job.document["outputs"]:
        url, numbers = job.urls[0], re.findall(r"\d+", job.outputs[0].version)
        found = re.search(r"(?<![\d.])\d+(\.\d+)+(?=\.(tar\.\w+|tgz|zip)$)", url.text)
        written = found[0].split(".") if found and found[0] in url.location.excerpt else []
        if len(written) == len(numbers) > 1 and list(map(int, written)) != list(map(int, numbers)):
            yield Fault(
                url.location, f"the address is that of version {'.'.join(written)}", "let it follow `version`"
            )
