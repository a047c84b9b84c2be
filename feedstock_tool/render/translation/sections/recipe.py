"""The whole recipe: its context, and its one package or its outputs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from feedstock_tool.recipe.tags import words_in
from feedstock_tool.render.translation.document import NOTHING, Value, mapping, scalar
from feedstock_tool.render.translation.sections.about import about, license_copies
from feedstock_tool.render.translation.sections.build import build, skip
from feedstock_tool.render.translation.sections.draft import Draft, flag, truth
from feedstock_tool.render.translation.sections.package import OUTPUT_KEYS, Package, output, top_level
from feedstock_tool.render.translation.sections.requirements import requirements
from feedstock_tool.render.translation.sections.scripts import Script, build_script, script_of
from feedstock_tool.render.translation.sections.sources import sources
from feedstock_tool.render.translation.sections.tests import tests
from feedstock_tool.render.translation.template.code import (
    FALSE,
    Code,
    joined,
    literal,
    plain,
    shape,
    text_of,
)
from feedstock_tool.render.translation.template.conditions import negated
from feedstock_tool.render.translation.template.context import Context, Entry
from feedstock_tool.render.translation.template.tree import ABSENT, Field, Part

_SECTIONS = ("about", "build", "extra", "outputs", "package", "requirements", "source", "test")
# The files that conda-build reads only because they lie beside the recipe.
_READ_BY_NAME = re.compile(r"(pre-link|post-link|pre-unlink)\.(sh|bat)|recipe_(append|clobber)\.yaml")
_NO_SCRIPT = Script((), ABSENT, is_default=False, code="")
_IN_JINJA = re.compile(r"\$\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)


def recipe(draft: Draft, document: Field, context: Context) -> Value:
    draft.refuse_others(document, _SECTIONS, "a recipe")
    draft.refuse_others(document["package"], ("name", "version"), "package")
    _check_side_files(draft, document)
    top = top_level(document)
    draft = _for_package(draft.where(negated(truth(top.build["skip"]))), top, top)
    identity = mapping(_identity(draft, top), document["package"].line)
    source = sources(draft, document["source"])
    if document["outputs"]:
        top = _with_shared_number(top, context)
        shared = {"number": draft.scalar(top.build["number"], style="plain"), "skip": skip(top.build["skip"])}
        outputs = Value(list(_outputs(draft, document["outputs"], top)), document["outputs"].line)
        body = {
            "recipe": identity,
            "source": source,
            "build": mapping(shared, top.build.line),
            "outputs": outputs,
        }
    else:
        script = script_of(draft, top, takes_default=True)
        body = {"package": identity, "source": source, **_sections(draft, top, top, script, is_alone=True)}
    body |= {"about": about(draft, top.about), "extra": draft.as_it_is(document["extra"])}
    version = Value("1", style="plain")
    return mapping({"schema_version": version, "context": _context(context, mapping(body)), **body})


def _check_side_files(draft: Draft, document: Field) -> None:
    names = [name for name in draft.original.folder.names if _READ_BY_NAME.fullmatch(name)]
    if draft.original.folder.has("requirements.txt") and not document["requirements"]["run"]:
        names.append("requirements.txt")
    for name in names:
        help = "install it from the script" if "link" in name else "write what it says into the recipe"
        draft.open_item(
            f"conda-build finds {name} by its name, and rattler-build does not", help, document["build"].line
        )


def _for_package(draft: Draft, package: Package, top: Package) -> Draft:
    fields = {
        "PKG_NAME": package.name,
        "PKG_VERSION": package.version,
        "PKG_BUILDNUM": package.build["number"],
        "TOP_PKG_NAME": top.name,
        "TOP_PKG_VERSION": top.version,
    }
    names = {name: joined(draft.choice(field) or ("0",)) for name, field in fields.items()}
    return replace(draft, package_names=names)


def _identity(draft: Draft, package: Package) -> dict[str, Value]:
    return {"name": draft.scalar(package.name), "version": draft.scalar(package.version)}


def _sections(
    draft: Draft, package: Package, top: Package, script: Script, is_alone: bool = False
) -> dict[str, Value]:
    copies = license_copies(draft, package.about if package.about["license_file"] else top.about)
    return {
        "build": build(draft, package, build_script(draft, package, script, copies, is_alone)),
        "requirements": requirements(draft, package, script.code),
        "tests": tests(draft, package),
    }


def _with_shared_number(top: Package, context: Context) -> Package:
    """An output of a staging build does not take the top level's number, so all read it from `context`."""
    numbers = top.build["number"].scalars
    if (
        len(numbers) != 1
        or not (plain(numbers[0].text) or "").isdecimal()
        or "build_number" in context.entries
    ):
        return top
    context.entries["build_number"] = Entry(0, literal(int(shape(numbers[0].text))))
    number = Field((replace(numbers[0], text=(Code("build_number"),)),))
    return replace(top, build=top.build.replacing(number=number))


def _outputs(draft: Draft, field: Field, top: Package) -> Iterator[Value]:
    names = draft.original.texts_at(top.name.line)
    packages = []
    for item in field.items:
        own = Field((item,))
        draft.refuse_others(own, OUTPUT_KEYS, "an output")
        is_named_alike = len(names) == 1 and draft.original.texts_at(own["name"].line) == names
        packages.append(
            output(
                item,
                top,
                is_named_alike or [p.text for p in own["name"].scalars] == [p.text for p in top.name.scalars],
            )
        )
        if packages[-1].is_top and own["test"]:
            _about_own_test(draft, own["test"], top)
    if any(o.node is rendered.document for _, rendered in draft.original.built for o in rendered.outputs):
        packages.append(
            replace(top, build=top.build.replacing(skip=ABSENT))
        )  # it requires one of its outputs
    first = script_of(draft, top, takes_default=True)
    scripts = [_own_script(draft, package, top, first) for package in packages]
    takers = [
        p for p, script in zip(packages, scripts, strict=True) if first and (p.is_top or p.files or script)
    ]
    # A build that only one package takes whole, and in the same environments, is simply that package's.
    is_direct = (
        len(takers) == 1
        and not takers[0].files
        and not scripts[packages.index(takers[0])]
        and all(takers[0].requirements[key] == top.requirements[key] for key in ("build", "host"))
    )
    stage = scalar((*draft.choice(top.name), "-build")) if takers and not is_direct else NOTHING
    if stage:
        yield _staging(draft, top, first, stage)
    elif not any(package.is_top for package in packages) and top.requirements:
        reason = "no package of the recipe is built with them"
        draft.note("dropped", "the top level's requirements", reason, top.requirements.line)
    if top.test and not any(package.is_top for package in packages):
        draft.note("dropped", "the top level's test", "conda-build runs it for no package", top.test.line)
        draft.quote(top.test, top.test.line)
    _check_outputs(draft, list(zip(packages, scripts, strict=True)), bool(first))
    for package, script in zip(packages, scripts, strict=True):
        is_taker = package in takers
        yield _output(
            draft, package, top, first if is_taker and is_direct else script, stage if is_taker else NOTHING
        )


def _about_own_test(draft: Draft, test: Field, top: Package) -> None:
    """conda-build passes over the `test` of an output that has the recipe's own name."""
    if top.test:
        draft.note("dropped", "test", "conda-build runs the top level's test in place of this one", test.line)
        draft.quote(test, test.line)
    else:
        draft.note(
            "warning", "test", "conda-build never ran it, since the output has the recipe's name", test.line
        )


def _own_script(draft: Draft, package: Package, top: Package, first: Script) -> Script:
    is_the_top_levels = package.is_top and first and package.build["script"] == top.build["script"]
    return _NO_SCRIPT if is_the_top_levels and not package.script_file else script_of(draft, package, False)


def _check_outputs(draft: Draft, scripts: list[tuple[Package, Script]], is_staged: bool) -> None:
    for package, script in scripts:
        if is_staged and script and not package.files:
            message = "this output would also get the files that the staging build installs"
            draft.open_item(
                message, "if that build installs any, list this output's own under `files`", package.line
            )
        elif package.files and not is_staged and not script:
            message = "no script makes this output's files, and rattler-build packages none of `host`"
            draft.open_item(message, "list them under `always_include_files` too", package.line)
    if len(lines := [package.line for package, script in scripts if script]) > 1:
        reason = (
            "each output's script gets a fresh work folder, and not the one that the script before it left"
        )
        draft.note("warning", "outputs", reason, lines[1])


def _staging(draft: Draft, top: Package, script: Script, name: Value) -> Value:
    kept = ABSENT.replacing(script_env=top.build["script_env"], script=top.build["script"])
    stage = replace(
        top, build=kept, requirements=top.requirements.replacing(run=ABSENT, run_constrained=ABSENT)
    )
    entries = {
        "staging": mapping({"name": replace(name)}),
        "build": mapping({"script": build_script(draft, stage, script, (), is_alone=False)}),
        "requirements": requirements(draft, stage, script.code),
    }
    return mapping(entries)


def _output(draft: Draft, package: Package, top: Package, script: Script, stage: Value) -> Value:
    draft = _for_package(draft.where(negated(truth(package.build["skip"]))), package, top)
    if not stage and package.build["number"] == top.build["number"]:
        package = replace(package, build=package.build.replacing(number=ABSENT))
    identity = _identity(draft, package) | ({"version": NOTHING} if package.version == top.version else {})
    own_about = ABSENT.replacing(
        **{k: package.about[k] for k in package.about.keys if package.about[k] != top.about[k]}
    )
    entries = {
        "package": mapping(identity),
        # conda-build gives an output only the run exports of its own environments.
        "inherit": mapping({"from": Value(stage.content), "run_exports": flag(FALSE, 0)})
        if stage
        else NOTHING,
        **_sections(draft, package, top, script),
        "about": about(draft, own_about),
    }
    return mapping(entries, package.line)


def _context(context: Context, body: Value) -> Value:
    """An expression that nothing reads is left out, since each key that it reads would make variants."""
    used = words_in(*(_jinja_in(value) for value in body.walk()))
    entries: dict[str, Value] = {}
    for name, entry in reversed(context.entries.items()):
        if name in used or entry.code.is_literal:
            used |= entry.code.names
            entries[name] = _context_value(entry.code, entry.line)
    return Value(dict(reversed(entries.items())))


def _jinja_in(value: Value) -> str:
    if not isinstance(value.content, str):
        return ""
    return value.content if value.style == "plain" else " ".join(_IN_JINJA.findall(value.content))


def _context_value(code: Code, line: int) -> Value:
    if code.operator == "list" and code.operands and all(item.is_literal for item in code.operands):
        return Value([_context_value(item, 0) for item in code.operands], line)
    if isinstance(code.value, str):
        return scalar(code.value, line, "" if re.fullmatch(r"[A-Za-z].*", code.value) else '"')
    text = text_of([code])
    if code.is_literal:
        return Value(code.text if code.value is not None else "${{ none }}", line, style="plain")
    # rattler-build takes text that it has put together for a number, if it looks like one.
    may_look_typed = len(text) > 1 and not re.search(r"[^\w\ue000]|[A-Za-z_]", shape(text))
    return scalar(text, line, '"' if may_look_typed else ">" if code.kind == "text" else "")


def open_items_for_untranslated(
    draft: Draft, document: Value, untranslated: Mapping[str, tuple[str, int]]
) -> None:
    used = words_in(*(value.content for value in document.walk() if isinstance(value.content, str)))
    for name, (what, line) in untranslated.items():
        if name in used:
            help = f"write its value, or an expression that gives it, in place of {name}"
            draft.open_item(f"recipe.yaml has no equal of {what}", help, line, Field((Part(line),)))
