"""What stands at the top of a recipe with `outputs`, and reaches none of them."""

from collections.abc import Iterator

from feedstock_tool.lint.rule import Context, Fault, Severity, rule
from feedstock_tool.recipe.model import Job

_FOR_ONE_PACKAGE = ("run_exports", "ignore_run_exports", "ignore_run_exports_from")


@rule(
    Severity.ERROR,
    bad="""
--- recipe/recipe.yaml
outputs:
  - package:
      name: libtern
    requirements:
      build:
        - ${{ compiler('c') }}
--- recipe/build.sh
make install
""",
    good="""
--- recipe/recipe.yaml
outputs:
  - package:
      name: libtern
    build:
      script: build.sh
    requirements:
      build:
        - ${{ compiler('c') }}
--- recipe/build.sh
make install
""",
)
def output_without_script(job: Job, context: Context) -> Iterator[Fault]:
    """In recipe.yaml, an output has compilers and no script, and no output names the build.sh beside it.

    Today's rattler-build runs build.sh by itself only for a recipe without `outputs`, so the package comes
    out empty.
    """
    top = job.native
    if not job.feedstock.is_v1 or not job.folder.has("build.sh") or top["cache"] or top["build"]["script"]:
        return
    listed = top["outputs"].items
    if any(node["staging"] or node["build"]["script"] for node in listed):
        return
    for output in job.outputs if listed and not job.platform.startswith("win") else ():
        if any(name.endswith("_compiler") for name in output.toolchain):
            message = f"{output.name} has compilers, and runs no script"
            yield Fault(output.name_node.location, message, "add `script: build.sh` under its `build`")


@rule(
    Severity.WARNING,
    bad="""
package:
  name: tern-split
build:
  run_exports:
    - libtern
outputs:
  - name: libtern
""",
    good="""
package:
  name: tern-split
outputs:
  - name: libtern
    build:
      run_exports:
        - libtern
""",
)
def top_level_exports(job: Job, context: Context) -> Iterator[Fault]:
    """In meta.yaml, run exports are given or ignored at the top, and no output has the recipe's name.

    conda-build hands `run_exports` down to no other output, and the keys that ignore them only to one without
    a `build` of its own. Dependents then get no pin, or the package keeps one that it was to lose.
    """
    top = job.document
    if job.feedstock.is_v1 or any(output.name == top["package"]["name"].text for output in job.outputs):
        return
    inherits = any(not output.node["build"] for output in job.outputs)
    for key in _FOR_ONE_PACKAGE[:1] if inherits else _FOR_ONE_PACKAGE:
        if top["build"][key] and not any(o.node["build"][key] or o.node[key] for o in job.outputs):
            message = f"this `{key}` belongs to no package"
            yield Fault(top["build"][key].key_location, message, "move it under the `build` of an output")
