"""What was carried over from Nix or PyPI, and does not work in conda."""

import re
from collections.abc import Iterator

from feedstock_tool.diagnostics import Location
from feedstock_tool.lint.rule import Context, Fault, Severity, replacing, rule
from feedstock_tool.lint.scripts.settings import code_lines
from feedstock_tool.recipe.model import Job, Output, Recipe

_NIX = re.compile(
    r"/nix/store/[\w.-]+|\$\{?NIX_[A-Z_]+|\bsubstituteInPlace\b|\bpatchShebangs\b|\brunHook\b|\$\{?out(?=\}?/)"
)
_SIGNS = ("/nix/", "NIX_", "substituteInPlace", "patchShebangs", "runHook", "$out", "${out")  # quick to seek
_HELP = {
    "/": "use `${PREFIX}`, and list the package",
    "$": "use conda's variables, such as `${PREFIX}` and `${CPU_COUNT}`",
}


@rule(Severity.ERROR, bad="build:\n  script: cp tern $out/bin", good="build:\n  script: cp tern $PREFIX/bin")
def nix_leftover(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A recipe or script holds a store path, or a variable or command of Nix's builder.

    None of them exists in a conda build. An unset `$out` even turns `$out/lib` into `/lib`.
    """
    for name in recipe.folder.names:
        text = (name.endswith((".sh", ".yaml")) and recipe.folder.text(name)) or ""
        for offset, line in code_lines(text) if any(sign in text for sign in _SIGNS) else ():
            found = _NIX.search(line)
            word = found[0].lstrip("${") if found else ""
            if found and not re.search(
                rf"\b{re.escape(word)}(=|\s*\(\)| in\b)|read .*\b{re.escape(word)}\b", text
            ):
                location = Location.at_offset(
                    recipe.folder.path / name, text, offset + found.start(), len(found[0])
                )
                yield Fault(
                    location,
                    f"`{found[0]}` exists only in Nix",
                    _HELP.get(found[0][0], "write the step in plain shell"),
                )


@rule(
    Severity.ERROR,
    bad="""
requirements:
  run:
    - torch >=2
""",
    good="""
requirements:
  run:
    - pytorch >=2
""",
)
def foreign_name(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """A requirement has its name from PyPI or nixpkgs, and conda-forge has no such package.

    The environment does not solve. Examples are `torch`, `cuda_cudart` and `nvidia-cublas-cu12`.
    """
    for section, listed in output.requirements.items():
        for requirement in listed:
            meant = context.names.in_place_of(requirement.name, at_run_time=section not in ("build", "host"))
            if meant and all(other.name != requirement.name for other in job.outputs):
                location = requirement.node.location
                fix = (
                    replacing(location, requirement.name, meant)
                    if "(" not in meant and not requirement.name.startswith("nvidia-")
                    else None
                )
                yield Fault(
                    location, f"conda-forge has no package `{requirement.name}`", f"write `{meant}`", fix
                )
