"""The capabilities that a build compiles for, and the cards that it can be installed on."""

import re
from collections.abc import Iterator

from feedstock_tool.cuda.capabilities import Capability, cards_range, is_floor
from feedstock_tool.cuda.lists import list_variables
from feedstock_tool.cuda.toolkits import (
    CAPABILITY_PACKAGE,
    CARD_PACKAGE,
)
from feedstock_tool.lint.cuda_targets import CudaTarget, capability_lists, cuda_targets, toolkit_severity
from feedstock_tool.lint.rule import Context, Fault, Severity, replacing, rule
from feedstock_tool.lint.scripts.settings import build_scripts, code_lines
from feedstock_tool.recipe.model import Job, Output
from feedstock_tool.shell.trace import UNKNOWN
from feedstock_tool.versions import admits


@rule(
    Severity.ERROR,
    bad="""
build:
  script_env:
    - CUDAARCHS=70;90
requirements:
  build:
    - {{ compiler('cuda') }}
--- recipe/conda_build_config.yaml
cuda_compiler_version:
  - "13.0"
""",
    good="""
build:
  script_env:
    - CUDAARCHS=75;90
requirements:
  build:
    - {{ compiler('cuda') }}
--- recipe/conda_build_config.yaml
cuda_compiler_version:
  - "13.0"
""",
)
def unsupported_capability(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """The toolkit cannot compile for a capability that the recipe asks for.

    nvcc stops at the first kernel, which may come hours into the build. Capabilities are traced through
    variant keys, `script_env` and the build script, whose conditions are followed as far as the variant
    decides them.
    """
    if not (toolkit := context.toolkits.of_release(job.toolkit or "")):
        return
    by_line: dict[tuple[object, int], list[CudaTarget]] = {}
    for target in cuda_targets(output, job):
        if target.entry.capability not in toolkit.capabilities:
            by_line.setdefault((target.location.path, target.location.line), []).append(target)
    for first, *others in by_line.values():
        names = list(dict.fromkeys(str(target.entry.capability) for target in (first, *others)))
        able = [version for version, other in context.toolkits.items() if other.compiles(names[0])]
        span = f"CUDA {able[0]} to {able[-1]} compile" if able else "no toolkit compiles"
        message = f"CUDA {job.toolkit} cannot compile for capability {', '.join(names)}"
        remedy = "skip this pair" if first.key and able else "take it out for this toolkit"
        yield Fault(first.location, message, f"{span} {names[0]}; {remedy}", severity=toolkit_severity(job))


@rule(
    Severity.ERROR,
    bad="""
build:
  script_env:
    - CUDAARCHS=8.0,9.0
requirements:
  build:
    - {{ compiler('cuda') }}
""",
    good="""
build:
  script_env:
    - CUDAARCHS=80;90
requirements:
  build:
    - {{ compiler('cuda') }}
""",
)
def capability_spelling(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A list of capabilities is in the wrong spelling for its variable.

    PyTorch reads `8.0;9.0+PTX`, CMake and Transformer Engine `80;90`, and FlashInfer `8.0 9.0`. Each rejects
    or misreads the others' forms. In a script, a list with `;` needs quotes.
    """
    for setting in capability_lists(output, job):
        spelling = list_variables()[setting.name]
        right = spelling.respelled(setting.value)
        if UNKNOWN not in right and right != setting.value.strip():
            # An unquoted `;` or space would end the word in a script.
            is_quoted = re.search(rf"([\"'])[^\"']*{re.escape(setting.value)}\1", setting.location.excerpt)
            is_safe = (
                not setting.script
                or not set(right) & set("; ")
                or (is_quoted and setting.location.path.suffix == ".sh")
            )
            fix = replacing(setting.location, setting.value, right) if is_safe else None
            wrong = "with dots" if spelling.dots else "without dots"
            message = f"{setting.name} takes capabilities {wrong}, separated by `{spelling.separators[0]}`"
            yield Fault(setting.location, message, f"write them as in `{spelling.respelled('8.0;9.0')}`", fix)
        elif spelling.never_empty and not setting.value.strip():
            yield Fault(
                setting.location, f"{setting.name} is empty", "list a capability, or skip this variant"
            )
    yield from _unquoted_lists(output, job)


def _unquoted_lists(output: Output, job: Job) -> Iterator[Fault]:
    for script in (s for s in build_scripts(output, job) if s.is_shell and "ARCH" in s.text):
        for offset, line in code_lines(script.text):
            found = re.search(r"(?:^|\s)(?:-D)?(\w+)(?::\w+)?=([\w.+-]+(?:;\d[\w.+-]*)+)", line)
            if found and found[1] in list_variables() and not re.search("[\"']", line[: found.start()]):
                location = script.locate(offset + found.start(2), offset + found.end(2))
                fix = (
                    replacing(location, found[2], f'"{found[2]}"') if location.path.suffix == ".sh" else None
                )
                yield Fault(
                    location, f"the shell ends {found[1]} at its first `;`", "put the list in quotes", fix
                )


@rule(
    Severity.WARNING,
    bad="""
build:
  script_env:
    - TORCH_CUDA_ARCH_LIST={{ gpu }}
requirements:
  build:
    - {{ compiler('cuda') }}
--- recipe/conda_build_config.yaml
cuda_compiler_version:
  - "13.0"
gpu:
  - "8.0"
  - "9.0"
""",
    good="""
build:
  script_env:
    - TORCH_CUDA_ARCH_LIST={{ gpu }}
requirements:
  build:
    - {{ compiler('cuda') }}
  run:
    - cuda-arch >={{ gpu }},<{{ gpu | int + 1 }}
    - __cuda
  run_constrained:
    - __cuda_arch >={{ gpu }},<{{ gpu | int + 1 }}
--- recipe/conda_build_config.yaml
cuda_compiler_version:
  - "13.0"
gpu:
  - "8.0"
  - "9.0"
""",
)
def wrong_gpu(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A per-capability build can be installed on a card that cannot run it.

    Such a package may import, and then compute wrong numbers without any error. Code for X.Y runs on X.Z from
    Y on, an `a` form on X.Y alone, and only PTX on anything later. Bounds that admit an earlier card are an
    error. conda-forge's `cuda-arch` is only a lower bound on the card, so an upper bound needs a constraint
    on `__cuda_arch` too.
    """
    bounds = output.named(CAPABILITY_PACKAGE, "run", "run_constrained")
    builds_code = "cuda_compiler" in output.toolchain or bounds
    targets = cuda_targets(output, job) if job.toolkit and builds_code else []
    is_per_capability = any(
        t.key in job.variant and len(set(job.variants.values[t.key])) > 1 for t in targets
    )
    if not (is_per_capability or (targets and (bounds or job.capability))):
        return
    forms = [
        Capability.parse(v) for r in context.policy.for_package(output.name, "compiles-as") for v in r.values
    ]
    narrower = {form.card: form for form in forms if form}
    code = [narrower.get(str(target.entry.capability), target.entry.capability) for target in targets]
    with_ptx = [t.entry.capability for t in targets if t.entry.has_ptx and not t.entry.capability.suffix]
    exported = output.named(CAPABILITY_PACKAGE, "host")  # its run export is `>=` its own version
    if not bounds and not exported:
        location = output.node["requirements"]["run"].key_location
        help = f"bound `{CAPABILITY_PACKAGE}` in `run` on both sides, as in `{CAPABILITY_PACKAGE} >=8.6,<9`"
        yield Fault(location, "the per-capability builds have no bound on the GPU architecture", help)
        return
    of_card = output.named(CARD_PACKAGE, "run", "run_constrained")
    ranges = [None if bound.pin else bound.versions for bound in (*bounds, *of_card)]
    if exported:
        ranges.append(f">={min(code).card}")
    runnable = cards_range(code)
    wrong = [
        card
        for card in context.toolkits.capabilities
        if not card.suffix
        and all(versions and admits(versions, card.card) for versions in ranges)
        and not admits(runnable, card.card)
        and not any(card >= capability for capability in with_ptx)
    ]
    if wrong:
        first = (bounds or exported)[0]
        message = f"the bounds on {CAPABILITY_PACKAGE} admit a card that cannot run the package's code"
        help = f"`{first.text}` admits {wrong[0]}; for this code it must be within `{cards_range(code)}`"
        severity = (
            Severity.ERROR if wrong[0] < Capability(min(code).major, min(code).minor) else Severity.WARNING
        )
        yield Fault(first.node.location, message, help, severity=severity)
    elif not of_card and not is_floor(filter(None, ranges)):
        message = f"an upper bound on {CAPABILITY_PACKAGE} does not keep a later card from this build"
        help = f"constrain `{CARD_PACKAGE}` to the same range and require `__cuda`"
        yield Fault(bounds[0].node.location, message, help)
