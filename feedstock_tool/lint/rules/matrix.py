"""A matrix that builds other variants than were meant."""

import re
from collections.abc import Iterator

from feedstock_tool.cuda.toolkits import NO_CUDA, TOOLKIT_KEY
from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.lint.spelling import is_slip
from feedstock_tool.recipe.model import Recipe
from feedstock_tool.recipe.stale_files import RERENDER, stale_values
from feedstock_tool.recipe.variant_files import V1_VARIANT_FILE, VARIANT_FILE
from feedstock_tool.yaml_nodes import Node

_ONLY_FOR_CPU = rf"""{TOOLKIT_KEY} *(!= *["']{NO_CUDA}|not in \((undefined|["']{NO_CUDA}["']|[, ])*\))"""


def _own_keys(recipe: Recipe) -> dict[str, Node]:
    """The keys of the recipe's own variant file."""
    nodes = {key: found[0] for variants in recipe.variants for key, found in variants.nodes.items()}
    return {
        key: node for key, node in nodes.items() if node.location.path.name in (VARIANT_FILE, V1_VARIANT_FILE)
    }


@rule(
    Severity.WARNING,
    bad="""
build:
  skip: true  # [cuda_compiler_version not in ("None", "11.8")]
requirements:
  build:
    - {{ compiler('cuda') }}  # [cuda_compiler_version != "None"]
--- recipe/conda_build_config.yaml
cuda_compiler_version:
  - None
  - "12.9"
""",
    good="""
requirements:
  build:
    - {{ compiler('cuda') }}  # [cuda_compiler_version != "None"]
--- recipe/conda_build_config.yaml
cuda_compiler_version:
  - None
  - "12.9"
""",
)
def cuda_variants_skipped(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """The recipe asks for the CUDA compiler, and every CUDA variant is skipped.

    The CPU build still passes, so nothing shows that the GPU packages are gone.
    """
    asks = re.search(r"""compiler\(\s*['"]cuda""", recipe.text) and re.search(
        r"""compiler\(\s*['"]cuda""", recipe.written.code
    )
    if (
        not asks
        or not recipe.jobs
        or recipe.problems
        or any(job.toolkit or "cuda_compiler" in o.toolchain for job in recipe.jobs for o in job.outputs)
    ):
        return
    text = recipe.written
    for skip in text.with_key("skip"):
        condition = text.written(text.lines_of(skip))
        is_meant = re.search(
            _ONLY_FOR_CPU,
            condition,
        )
        if TOOLKIT_KEY in condition and not is_meant:
            yield Fault(
                recipe.line(skip.line), "every CUDA variant is skipped", "name a toolkit that the matrix has"
            )
            return


@rule(
    Severity.WARNING,
    bad="""
requirements:
  host:
    - pytorch >=2.6
--- recipe/conda_build_config.yaml
pytorch:
  - "2.9"
  - "2.10"
""",
    good="""
requirements:
  host:
    - pytorch
--- recipe/conda_build_config.yaml
pytorch:
  - "2.9"
  - "2.10"
""",
)
def unused_variant_key(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A key of the recipe's variant file has no effect.

    The build tool pins a requirement only where its bare name stands, so a bound takes the package out of the
    matrix. A misspelt key pins nothing.
    """
    own = _own_keys(recipe)
    used = {key for job in recipe.jobs for key in job.variant} if own else set()
    required = {
        r.name.replace("-", "_"): r
        for job in recipe.jobs
        if own
        for o in job.outputs
        for r in o.required("host")
        if not r.toolchain
    }
    for key, node in ((key, node) for key, node in own.items() if key not in used):
        if key in required and key != "python" and len(set(node.texts)) > 1:
            help = f"list the bare name `{required[key].name}` too"
            yield Fault(
                required[key].node.location, f"with this bound, the variants of `{key}` are not built", help
            )
        elif not re.search(rf"\b{key}\b", recipe.text) and not key.startswith(("cxx", "cgo")):
            known = (*required, *used, TOOLKIT_KEY, "c_stdlib_version", "MACOSX_SDK_VERSION")
            slips = (name for name in known if len(name) > 5 and key[1:] != name[1:] and is_slip(key, name))
            if meant := next(slips, None):
                yield Fault(node.key_location, f"nothing uses the key `{key}`", f"did you mean `{meant}`?")


@rule(
    Severity.WARNING,
    bad="""
build:
  number: 0
requirements:
  build:
    - {{ compiler('cuda') }}  # [cuda_compiler_version != "None"]
""",
    good="""
build:
  number: {{ 0 if cuda_compiler_version == "None" else 200 }}
requirements:
  build:
    - {{ compiler('cuda') }}  # [cuda_compiler_version != "None"]
""",
)
def cpu_cuda_tie(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """Nothing ranks a package's CPU build against its CUDA build.

    With the same build number and no `track_features`, a machine with a GPU may get either.
    """
    ranks: dict[tuple[str, str], dict[bool, set[tuple[int, bool]]]] = {}
    for job in (job for job in recipe.jobs if TOOLKIT_KEY in job.variant and job.is_enabled):
        for output in (output for output in job.outputs if TOOLKIT_KEY in output.variant):
            build = output.node["build"]
            is_weighed_down = bool(build["track_features"] or build["variant"]["down_prioritize_variant"])
            sides = ranks.setdefault((job.platform, output.name), {False: set(), True: set()})
            sides[job.toolkit is not None].add((output.build_number, is_weighed_down))
    has_selector_package = re.search(r"track_features|down_prioritize|mutex|-proc\b", recipe.text)
    if (
        not has_selector_package
        and (name := next((n for (_, n), s in ranks.items() if s[True] & s[False]), None)) is not None
    ):
        location = (
            recipe.jobs[0].document["build"]["number"] or recipe.jobs[0].outputs[0].name_node
        ).location
        yield Fault(
            location,
            f"the CPU and CUDA builds of {name or 'the package'} tie",
            "add 200 to the build number for CUDA",
        )


@rule(
    Severity.WARNING,
    bad="""
requirements:
  host:
    - zlib
--- recipe/conda_build_config.yaml
zlib:
  - 1.3
--- .ci_support/linux_64_.yaml
zlib:
  - 1.2
""",
    good="""
requirements:
  host:
    - zlib
--- recipe/conda_build_config.yaml
zlib:
  - 1.3
--- .ci_support/linux_64_.yaml
zlib:
  - 1.3
""",
)
def stale_ci_support(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """The variant file has a value that no file of .ci_support has.

    Those files decide the jobs, so the value is not built.
    """
    for key, node in stale_values(recipe):
        yield Fault(node.location, f"no file of .ci_support has {key} {node.text}", RERENDER)
