"""The build matrix: which variants are built, and whether they can be told apart."""

import re
from collections.abc import Iterator

from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.lint.scripts.settings import code_lines
from feedstock_tool.platforms import ALL_SELECTOR_NAMES
from feedstock_tool.recipe.model import Job, Output, Pin, Recipe, is_static
from feedstock_tool.recipe.reader import ReadOptions, read_recipe
from feedstock_tool.recipe.usage import keys_in_selector
from feedstock_tool.recipe.variant_files import V1_VARIANT_FILE, VARIANT_FILE, UnevenZip

_SKIP_WORDS = frozenset(["skip", "true", "True", "and", "or", "not", "in", "py", "python", "match"])
_EVERY_PYTHON = ("2.7", *(f"3.{minor}" for minor in range(5, 16)))


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
--- recipe/build.sh
export CUDAARCHS="${gpu//./}"
--- recipe/conda_build_config.yaml
gpu:
  - "8.0"
  - "9.0"
""",
    good="""
build:
  script_env:
    - GPU={{ gpu }}
--- recipe/build.sh
export CUDAARCHS="${gpu//./}"
--- recipe/conda_build_config.yaml
gpu:
  - "8.0"
  - "9.0"
""",
)
def unseen_variant_key(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A variant key with several values is used in a way that the build tool does not see.

    conda-build finds keys by the look of the text. It misses `"$key"`, `${key/./}`, `{{ "sm" ~ key }}` and
    the selectors `#[key == "a"]` and `# [str(key) == "a"]`. For an output it reads only that output's lines,
    and an output's script alone makes no variants. rattler-build reads no script at all. Then one variant is
    built.
    """
    if not recipe.jobs:
        return
    seen = {key for job in recipe.jobs for key in job.variant}
    own = {
        key
        for v in recipe.variants
        for key in v.nodes
        if len(set(v.values[key])) > 1 and _is_own(v.nodes[key][0].location)
    }
    zipped = {key for v in recipe.variants for group in v.zipped if seen.intersection(group) for key in group}
    for key in sorted(own - seen - zipped):
        if location := _use_of(key, recipe) or _use_in_selectors(key, recipe):
            how = (
                "list it in `build.variant.use_keys`"
                if recipe.feedstock.is_v1
                else f"add `NAME={{{{ {key} }}}}` to `build.script_env`"
            )
            tool = "rattler-build" if recipe.feedstock.is_v1 else "conda-build"
            yield Fault(
                location, f"{tool} will not see this use of `{key}`, and builds only one of its values", how
            )
    if not recipe.feedstock.is_v1:
        yield from _unseen_in_outputs(recipe)


def _is_own(location: Location) -> bool:
    return location.path.name in (VARIANT_FILE, V1_VARIANT_FILE)


def _use_of(key: str, recipe: Recipe) -> Location | None:
    in_script = re.compile(rf"(?<=\$){re.escape(key)}\b|(?<=\$\{{){re.escape(key)}\b")
    in_jinja = re.compile(rf"\{{[{{%][^}}]*?(?<![\w.'\"])({re.escape(key)})\b(?!['\"])")
    for name in (
        recipe.feedstock.recipe.name,
        *(name for name in recipe.folder.names if name.endswith(".sh")),
    ):
        text = recipe.folder.text(name) or ""
        for offset, line in code_lines(text) if key in text else ():
            if found := in_script.search(line) or (in_jinja.search(line) if name == "meta.yaml" else None):
                start = found.start(found.lastindex or 0)
                return Location.at_offset(recipe.folder.path / name, text, offset + start, len(key))
    return None


def _use_in_selectors(key: str, recipe: Recipe) -> Location | None:
    """The first selector that names a key, if conda-build sees it in none."""
    for text in (text for text in recipe.selected if text is not recipe.variant_file):
        naming = [s for s in text.selectors if re.search(rf"(?<![\w.'\"]){re.escape(key)}\b", s.text)]
        if naming and not any(key in keys_in_selector(text, selector) for selector in naming):
            return text.location(naming[0])
    return None


def _unseen_in_outputs(recipe: Recipe) -> Iterator[Fault]:
    """Two jobs in which an output differs, though conda-build takes it to be the same package.

    Each file of .ci_support is a build of its own, so only jobs of one file are compared.
    """
    first: dict[object, tuple[Output, Job]] = {}
    for job in (job for job in recipe.jobs if job.document["outputs"]):
        for output in job.outputs:
            other, other_job = first.setdefault(
                (id(job.variants), output.name, *output.variant.items()), (output, job)
            )
            differs = [[r.text for r in o.required("host", "run") if not r.pin] for o in (output, other)]
            keys = [key for key, value in job.variant.items() if other_job.variant.get(key) != value]
            if differs[0] != differs[1] and len(keys) == 1 and not (output.noarch and keys == ["python"]):
                message = (
                    f"{output.name} depends on `{keys[0]}`, but conda-build will not see that in its lines"
                )
                yield Fault(
                    output.name_node.location, message, f"add `{keys[0]}` to its `build.force_use_keys`"
                )


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
build:
  string: cuda_0
  script_env:
    - GPU={{ gpu }}
--- recipe/conda_build_config.yaml
gpu:
  - "8.0"
  - "9.0"
""",
    good="""
package:
  name: tern
build:
  string: cuda_h{{ PKG_HASH }}_0
  script_env:
    - GPU={{ gpu }}
--- recipe/conda_build_config.yaml
gpu:
  - "8.0"
  - "9.0"
""",
)
def same_file_name(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """Several variants give one file name.

    A build string of your own replaces the one with the variant's hash. Each build then overwrites the last.
    """
    files: dict[tuple[str, ...], Output] = {}
    for job in recipe.jobs:
        for output in job.outputs:
            other = files.setdefault((job.platform, output.name, output.version, output.build_string), output)
            keys = sorted(
                key for key, value in output.variant.items() if other.variant.get(key, value) != value
            )
            keys = [key for key in keys if key not in ("channel_targets", "channel_sources")]
            if keys and is_static(output.build_string):
                hash = "${{ hash }}" if recipe.feedstock.is_v1 else "{{ PKG_HASH }}"
                message = f"the variants of {output.name} that differ in `{keys[0]}` get the same file name"
                yield Fault(
                    output.node["build"]["string"].location, message, f"put `h{hash}` in the build string"
                )


@rule(
    Severity.ERROR,
    bad="""
package:
  name: tern
--- recipe/conda_build_config.yaml
gpu:
  - "8.0"
  - "9.0"
zip_keys:
  - - gpu
    - threads
threads:
  - 2
""",
    good="""
package:
  name: tern
--- recipe/conda_build_config.yaml
gpu:
  - "8.0"
  - "9.0"
zip_keys:
  - - gpu
    - threads
threads:
  - 2
  - 4
""",
)
def uneven_zip_keys(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """Keys that are zipped together have different numbers of values.

    The build tool pairs them by position, and refuses the file. A selector can make them uneven on one
    platform only.
    """
    for problem in recipe.problems:
        if isinstance(problem, UnevenZip) and problem.location:
            yield Fault(problem.location, problem.message, problem.help)


@rule(
    Severity.ERROR,
    bad="build:\n  skip: true  # [linux or not linux]",
    good="build:\n  skip: true  # [not linux]",
)
def all_skipped(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """Every variant is skipped, on every platform.

    CI then passes without building anything. It is a warning where `skip` has no condition, or a key that the
    recipe leaves to
    conda-forge's pinning, such as the Python or CUDA version, decides it.
    """
    if recipe.jobs or recipe.problems:
        return
    skips = list(re.finditer(r"^ *skip:.*(\n +- .*)*", recipe.text, re.MULTILINE))
    if any(re.search(r"#\s*\[([^(]*,|[^\]]*$)", skip[0]) for skip in skips):
        return  # `malformed-selector` names the cause
    skips.sort(key=lambda skip: "[" in skip[0])
    own = {key for variants in recipe.variants for key in variants.nodes}
    words = set(re.findall(r"(?<![\w.\"'])[A-Za-z_]\w*", " ".join(skip[0] for skip in skips)))
    is_open = words - own - ALL_SELECTOR_NAMES - _SKIP_WORDS or recipe.undefined
    is_meant = any(re.fullmatch(r" *skip: *true *", skip[0], re.IGNORECASE) for skip in skips)
    if (
        is_open
        or is_meant
        or any(
            read_recipe(recipe.feedstock, ReadOptions(pythons=(p,), probe=True)).jobs for p in _EVERY_PYTHON
        )
    ):
        severity = Severity.WARNING
    else:
        severity = Severity.ERROR
    location = recipe.line(recipe.text.count("\n", 0, skips[0].start()) + 1 if skips else 1)
    yield Fault(
        location,
        "every variant is skipped, so nothing is built",
        "narrow the skip, or widen the matrix",
        severity=severity,
    )


@rule(
    Severity.WARNING,
    bad="""
outputs:
  - name: tern-kernels
    build:
      string: sm{{ gpu | replace('.', '') }}_{{ PKG_BUILDNUM }}
  - name: tern
    requirements:
      run:
        - {{ pin_subpackage('tern-kernels', exact=True) }}
--- recipe/conda_build_config.yaml
gpu:
  - "8.0"
  - "9.0"
""",
    good="""
outputs:
  - name: tern-kernels
    build:
      string: sm{{ gpu | replace('.', '') }}_{{ PKG_BUILDNUM }}
  - name: tern
    requirements:
      run:
        - {{ pin_subpackage('tern-kernels', max_pin='x.x.x') }}
--- recipe/conda_build_config.yaml
gpu:
  - "8.0"
  - "9.0"
""",
)
def unreachable_variant(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """An exact pin reaches only one variant of the output that it pins.

    conda-build builds the pinning output once, unless its own lines use the key that the other varies with.
    The other variants are built, and can never be installed with it.
    """
    if recipe.feedstock.is_v1:
        return
    built: dict[tuple[int, str, str], set[str]] = {}
    for job in recipe.jobs:
        for output in job.outputs:
            for key, value in output.variant.items():
                built.setdefault((id(job.variants), output.name, key), set()).add(value)
    for job in recipe.jobs:
        variants = {output.name: output.variant for output in job.outputs}
        for output in job.outputs:
            zipped = {key for group in job.variants.zipped if output.variant.keys() & group for key in group}
            for pinned in (
                r for r in output.required("run") if r.pin is Pin.EXACT_SUBPACKAGE and r.name in variants
            ):
                for key in sorted(variants[pinned.name].keys() - output.variant.keys() - zipped):
                    if (count := len(built[id(job.variants), pinned.name, key])) > 1:
                        message = (
                            f"{output.name} is built once, so its pin reaches 1 of the {count} "
                            f"`{key}` variants of {pinned.name}"
                        )
                        help = (
                            f"add `{key}` to its `build.force_use_keys`, or pin only the version and "
                            "build number"
                        )
                        yield Fault(pinned.node.location, message, help)
                        break


@rule(
    Severity.ERROR,
    bad="""
--- recipe/recipe.yaml
package:
  name: tern
--- recipe/variants.yaml
gpu:
  - a
--- recipe/conda_build_config.yaml
gpu:
  - "8.0"
  - "9.0"
""",
    good="""
--- recipe/recipe.yaml
package:
  name: tern
--- recipe/conda_build_config.yaml
gpu:
  - "8.0"
  - "9.0"
""",
)
def variant_file(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A variant file is empty, stands where it is not read, or has a key that conda-build refuses.

    conda-forge allows one variant file, and variants.yaml only beside recipe.yaml. An empty one gives a
    warning. For a package with a `-` in its name, conda-build wants a key with `_`.
    """
    if not recipe.feedstock.is_v1:
        yield from _keys_with_dashes(recipe)
    names = recipe.folder.names
    for name in {"conda_build_config.yml", "conda-build-config.yaml", "variants.yml"}.intersection(names):
        yield Fault(
            Location(recipe.folder.path / name),
            "no build tool reads a file of this name",
            f"rename it to {VARIANT_FILE}",
            None,
            Severity.WARNING,
        )
    if V1_VARIANT_FILE in names and (VARIANT_FILE in names or not recipe.feedstock.is_v1):
        message = (
            "there are two variant files"
            if VARIANT_FILE in names
            else f"conda-build does not read {V1_VARIANT_FILE}"
        )
        yield Fault(
            Location(recipe.folder.path / V1_VARIANT_FILE), message, f"move its keys to {VARIANT_FILE}"
        )
    if VARIANT_FILE in names and not (recipe.folder.text(VARIANT_FILE) or "").strip():
        yield Fault(
            Location(recipe.folder.path / VARIANT_FILE),
            "the variant file is empty",
            "delete it",
            severity=Severity.WARNING,
        )


def _keys_with_dashes(recipe: Recipe) -> Iterator[Fault]:
    for variants in recipe.variants:
        for key, (node, *_) in variants.nodes.items():
            if node.key and "-" in node.key.text and _is_own(location := node.key_location):
                message = f"conda-build allows no `-` in the key `{node.key.text}`"
                yield Fault(location, message, f"write `{key}`")


@rule(
    Severity.WARNING,
    bad="""
build:
  number: 1
  string: cuda_h{{ PKG_HASH }}
""",
    good="""
build:
  number: 1
  string: cuda_h{{ PKG_HASH }}_{{ PKG_BUILDNUM }}
""",
)
def unnumbered_build_string(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A build string has the hash, and not the build number.

    A rebuild then gets the old file's name, and is never uploaded.
    """
    string = output.node["build"]["string"]
    rest = string.text.replace("${PKG_HASH}", "")
    if (
        rest != string.text
        and "$" not in rest
        and not re.search(r"(?i)\{[^}]*(build|num)", string.location.excerpt)
    ):
        yield Fault(
            string.location, "the build string lacks the build number", "end it with `_` and the number"
        )
