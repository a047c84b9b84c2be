"""Settings that the build tool takes, and that do not have the effect that was meant."""

import re
from collections import Counter
from collections.abc import Iterator

from feedstock_tool.diagnostics import Location, did_you_mean
from feedstock_tool.lint.rule import Context, Fault, Severity, replacing, rule
from feedstock_tool.lint.scripts.settings import FILE_NAME
from feedstock_tool.recipe.model import Job, Output, Recipe, is_static
from feedstock_tool.recipe.tags import jinja_tags
from feedstock_tool.versions import package_name

_TOOLCHAINS = {
    **dict.fromkeys(["c++_compiler", "cpp_compiler", "CXX_compiler", "gxx_compiler"], "compiler('cxx')"),
    **dict.fromkeys(["C_compiler", "cc_compiler", "gcc_compiler"], "compiler('c')"),
    **dict.fromkeys(["cxx_stdlib", "C_stdlib", "cuda_stdlib", "fortran_stdlib"], "stdlib('c')"),
    "nvcc_compiler": "compiler('cuda')",
}
_COMPILER = re.compile(r"\b(compiler|stdlib) *\(")
_OTHER_JINJA = {
    False: (re.compile(r"\$\{\{ *(?:compiler|stdlib|pin_\w+|version|name)\b"), "${{", "{{"),
    True: (re.compile(r"\{(?<![$\w{]\{)\{ *[A-Za-z_]\w*(?: *\}\}|\(| *\|)"), "{{", "${{"),
}
_SINGLE_BRACES = re.compile(
    r"(?<![{$%])\{ (\w+) \}\}?|(?<!\{)\{\{ (\w+) \}(?!\})|\$\{ (\w+) \}|\$\{([a-z_]+)\}"
)
_SET_TWICE = re.compile(r"\{% set (\w+) = .*%\}\n\{% set \1 = (?!.*\b\1\b).*%\}\n")
_BY_CUSTOM = (
    "name",
    "python_min",
    "posix",
    "native",
)  # which generated recipes set whether or not they need them
_MAY_BE_SINGLE = re.compile(r"\{(?: \w+ \}(?!\})|(?<!\{\{) \w+ \}|[a-z_]+\})")
_MAY_BE_NESTED = re.compile(r"\{[{%][^}\n]{0,300}\{\{")
_NESTED = re.compile(r"\{\{ *[a-z_]\w* *\}\}")


@rule(
    Severity.WARNING,
    bad="""
build:
  ignore_run_exports:
    - {{ compiler('cuda') }}
""",
    good="""
build:
  ignore_run_exports_from:
    - {{ compiler('cuda') }}
""",
)
def ineffective_ignore(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """`ignore_run_exports` names something that is not exported, so nothing is ignored.

    That key, `by_name` in recipe.yaml, takes the names that are exported. The package that exports them, such
    as a compiler or a `-dev` package, goes under `ignore_run_exports_from` or `from_package`.
    """
    right_key = "from_package" if job.feedstock.is_v1 else "ignore_run_exports_from"
    for item in output.node["build"]["ignore_run_exports"].items:
        name = package_name(item.text)
        component = context.names.component(name)
        if _COMPILER.search(item.location.excerpt) or (component and name.endswith("-dev")):
            yield Fault(
                item.location,
                "no run export has this name, so none is ignored",
                f"list it under `{right_key}`",
            )


@rule(
    Severity.ERROR,
    bad="""
build:
  script: make install
--- recipe/build.sh
make install
""",
    good="""
build:
  number: 0
--- recipe/build.sh
make install
""",
)
def script_beside_file(job: Job, context: Context) -> Iterator[Fault]:
    """A meta.yaml has `build.script`, and a build.sh or bld.bat lies beside it.

    conda-build refuses that, but only once the environments and the source are in place. On Windows it
    overwrites bld.bat, which gives a warning.
    """
    script, on_windows = job.document["build"]["script"], job.platform.startswith("win")
    name = "bld.bat" if on_windows else "build.sh"
    if script and not job.feedstock.is_v1 and name in job.folder.names:
        severity = Severity.ERROR if job.is_built and not on_windows else Severity.WARNING
        yield Fault(script.key_location, f"there is a {name} too", "keep one of the two", None, severity)


@rule(
    Severity.ERROR,
    bad="""
outputs:
  - name: tern
    script: install.sh
--- recipe/instal.sh
make install
""",
    good="""
outputs:
  - name: tern
    script: instal.sh
--- recipe/instal.sh
make install
""",
)
def missing_file(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """An output's script, or a file for its tests, is not in the recipe's folder.

    The build tool looks for it only when it gets there, after all that comes before. A test file, or a name
    that the source may
    supply gives a warning.
    """
    test = output.node["test"]
    scripts = [*output.node["script"].items, *test["script"].items]
    in_tests = [
        *test["files"].items,
        *(item for entry in test["others"].items for item in entry["files"]["recipe"].items),
    ]
    commands = output.node["build"]["script"].items
    in_doubt = [
        item
        for item in commands
        if len(commands) == 1 and FILE_NAME.fullmatch(item.text) and "/" not in item.text
    ]
    for item in (*scripts, *in_tests, *(in_doubt if job.feedstock.is_v1 or job.document["outputs"] else ())):
        name = item.text.strip().removeprefix("./").replace("\\", "/").rstrip("/")
        if re.fullmatch(r"\w[\w./-]*", name) and not any(
            f"{other}/".startswith(f"{name}/") for other in job.folder.names
        ):
            severity = Severity.ERROR if job.is_built and item in scripts else Severity.WARNING
            help = did_you_mean(name, job.folder.names, "add the file, or mend its name")
            yield Fault(item.location, f"the recipe's folder has no {name}", help, None, severity)


@rule(
    Severity.WARNING,
    bad="""
source:
  path: ..
--- recipe/fix.patch
+a line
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
def unused_patch(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A patch lies in the recipe's folder, and nothing names it.

    It is not applied.
    """
    patches = [name for name in recipe.folder.names if name.endswith((".patch", ".diff"))]
    others = (
        [n for n in recipe.folder.names if n.endswith((".sh", ".bat", ".yaml", ".py"))] if patches else []
    )
    text = "\n".join(recipe.folder.text(name) or "" for name in others)
    if not re.search(r"[*}]\S*\.(patch|diff)|patches/[*$]", text):
        for name in (name for name in patches if name.rpartition("/")[2] not in text):
            yield Fault(
                Location(recipe.folder.path / name),
                "this patch is not applied",
                "list it under `patches`, or delete it",
            )


@rule(
    Severity.WARNING,
    bad="""
--- recipe/recipe.yaml
context:
  name: tern
about:
  summary: Tools of {{ name }}
""",
    good="""
--- recipe/recipe.yaml
context:
  name: tern
about:
  summary: Tools of ${{ name }}
""",
)
def unrendered_template(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """A template is in the other recipe format's form, lacks a brace, or stands inside another.

    meta.yaml writes `{{ x }}`, and recipe.yaml `${{ x }}`. Any other form stays in the result as text.
    """
    pattern, wrong, right = _OTHER_JINJA[recipe.feedstock.is_v1]
    if not any(sign.search(recipe.text) for sign in (pattern, _MAY_BE_SINGLE, _MAY_BE_NESTED)):
        return  # which spares most recipes the lexer
    text = recipe.written
    for found in pattern.finditer(text.code):
        location = recipe.span(found.start(), found.start() + len(wrong))
        yield Fault(
            location,
            f"this format writes `{right} … }}}}`",
            f"write `{right}`",
            None if _may_be_placeholder(location, recipe) else replacing(location, wrong, right),
        )
    for found in _SINGLE_BRACES.finditer(text.code):
        name = found[found.lastindex or 0]
        if any(setter.name == name for setter in text.setters) and not re.search(
            rf"\b{name}=|\b{name}: *\$\{{\{{ *{name}", recipe.text
        ):
            yield Fault(
                recipe.span(*found.span()), f"`{found[0]}` is no template", f"write `{right} {name} }}}}`"
            )
    for token in (token for tag in text.tags for token in tag.tokens if token.kind == "string"):
        if _NESTED.search(token.text):
            yield Fault(
                recipe.span(*token.span),
                "a template inside a string is not rendered",
                "join the parts with `~`",
            )


def _may_be_placeholder(location: Location, recipe: Recipe) -> bool:
    """Whether braces stand in a script where a command such as sed could be looking for them."""
    before = location.excerpt[: location.column - 1]
    above = (entry for entry in recipe.written.entries if entry.line <= location.line)
    entry = max(above, key=lambda entry: (entry.line, entry.column), default=None)
    is_in_script = entry is not None and not {"script", "commands"}.isdisjoint(entry.path)
    command = re.sub(r"""^\s*(- +)?(\w+: +)?["']?""", "", before)
    return is_in_script and re.search(r"""["']|\b(sed|grep|perl|awk)\b""", command) is not None


@rule(
    Severity.WARNING,
    bad="""
{% set number = 2 %}
build:
  number: 0
""",
    good="""
{% set number = 2 %}
build:
  number: {{ number }}
""",
)
def unused_variable(recipe: Recipe, context: Context) -> Iterator[Fault]:
    """The recipe sets a variable that nothing reads.

    Its value may be written out where it was meant to be used, and then a change to it has no effect.
    """
    for found in _SET_TWICE.finditer(recipe.text):
        yield Fault(
            recipe.span(*found.span(1)), f"the next line sets `{found[1]}` again", "rename one of the two"
        )
    read = Counter(re.findall(r"\w+", " ".join(jinja_tags(recipe.text))))
    if recipe.feedstock.is_v1:
        names = [name for job in recipe.jobs[:1] for name in job.native["context"].mapping if not read[name]]
        names = [name for name in names if not re.search(rf"\b{re.escape(name)}\b(?![-:])", recipe.text)]
    else:
        names = [name for name, count in read.items() if count == 1 and f"set {name} " in recipe.text]
    for name in set(names).difference(_BY_CUSTOM, *(variants.values for variants in recipe.variants)):
        for setter in (setter for setter in recipe.written.setters if setter.name == name):
            yield Fault(
                recipe.line(recipe.written.line_of(setter.value.start)),
                f"nothing reads `{name}`",
                "use it, or delete it",
            )


@rule(
    Severity.WARNING,
    bad="""
--- recipe/recipe.yaml
build:
  number: 3
outputs:
  - staging:
      name: compile
  - package:
      name: tern
    inherit: compile
""",
    good="""
--- recipe/recipe.yaml
outputs:
  - staging:
      name: compile
  - package:
      name: tern
    inherit: compile
    build:
      number: 3
""",
)
def lost_build_number(job: Job, context: Context) -> Iterator[Fault]:
    """An output that inherits from a staging output does not get the recipe's build number.

    rattler-build 0.63 gives it 0, so a rebuild has the old file's name.
    """
    number = job.native["build"]["number"]
    for node in (
        job.native["outputs"].items if number.text not in ("", "0") and is_static(number.text) else ()
    ):
        if node["inherit"] and not node["build"]["number"]:
            help = "repeat `number` in its own `build`"
            yield Fault(
                node["inherit"].key_location,
                f"this output gets the build number 0, and not {number.text}",
                help,
            )


@rule(
    Severity.ERROR,
    bad="""
build:
  entry_points:
    - tern = tern.cli.main
""",
    good="""
build:
  entry_points:
    - tern = tern.cli:main
""",
)
def invalid_python_name(output: Output, job: Job, context: Context) -> Iterator[Fault]:
    """An entry point, or a module that the tests import, is not in Python's form.

    An entry point is `command = module:function`, and a module's name holds no `-` and no `/`.
    """
    build = output.node["build"]
    for item in (*build["entry_points"].items, *build["python"]["entry_points"].items):
        if is_static(item.text) and not re.fullmatch(r"\s*[^\s=]+\s*=\s*[^\s:]+\s*:\s*[\w.]+.*", item.text):
            yield Fault(item.location, "this is no entry point", "write `command = module:function`")
    for item in output.node["test"]["imports"].items if output.named("python", "run") else ():
        if re.fullmatch(r"[\w.]*[-/][\w./-]*", item.text):
            yield Fault(
                item.location, f"`{item.text}` cannot be imported", "give the module's name, with `_` and `.`"
            )


@rule(
    Severity.WARNING,
    bad="""
requirements:
  build:
    - {{ compiler('c++') }}
""",
    good="""
requirements:
  build:
    - {{ compiler('cxx') }}
""",
)
def misspelled_value(job: Job, context: Context) -> Iterator[Fault]:
    """A compiler's language or an address is misspelt.

    The build tool takes any text in those places, and fails later or not at all.
    """
    for requirement in (
        r for output in job.outputs for r in output.required("build") if r.toolchain in _TOOLCHAINS
    ):
        yield Fault(
            requirement.node.location,
            "there is no such toolchain",
            f"write `{_TOOLCHAINS[requirement.toolchain]}`",
        )
    for url in job.urls:
        if re.search(r"\w//\w", url.location.excerpt):
            yield Fault(url.location, "this address has a doubled `/`", "delete one")
        if re.match(r"(?!https?://|ftps?://|file://|s3://)\w+:?/+\w+\.\w", url.text):
            yield Fault(url.location, "this address has no known scheme", "begin it with `https://`")
