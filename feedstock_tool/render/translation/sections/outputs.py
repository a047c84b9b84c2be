"""`outputs`, and the staging build that takes the place of the top level's script."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from feedstock_tool.render.translation.document import NOTHING, Value, mapping, scalar
from feedstock_tool.render.translation.sections.about import about, license_copies
from feedstock_tool.render.translation.sections.build import build
from feedstock_tool.render.translation.sections.draft import Draft, flag, truth
from feedstock_tool.render.translation.sections.package import OUTPUT_KEYS, Package, output
from feedstock_tool.render.translation.sections.requirements import requirements
from feedstock_tool.render.translation.sections.scripts import Script, build_script, script_of
from feedstock_tool.render.translation.sections.tests import tests
from feedstock_tool.render.translation.template.code import FALSE, joined, names_in, plain
from feedstock_tool.render.translation.template.conditions import negated
from feedstock_tool.render.translation.template.tree import ABSENT, Field

_NO_SCRIPT = Script((), ABSENT, is_default=False, code="")


def for_package(draft: Draft, package: Package) -> Draft:
    """The draft for the variants in which a package is built, with that package's PKG_NAME and its like."""
    draft = draft.where(negated(truth(package.build["skip"])))
    fields = {
        "PKG_NAME": package.name,
        "PKG_VERSION": package.version,
        "PKG_BUILDNUM": package.build["number"],
    }
    names = {name: joined(draft.choice(field) or ("0",)) for name, field in fields.items()}
    return replace(draft, package_names=names)


def identity(draft: Draft, package: Package) -> dict[str, Value]:
    return {"name": draft.scalar(package.name), "version": draft.scalar(package.version)}


def package_sections(
    draft: Draft, package: Package, top: Package, script: Script, is_alone: bool = False
) -> dict[str, Value]:
    copies = license_copies(draft, package.about if package.about["license_file"] else top.about)
    return {
        "build": build(draft, package, build_script(draft, package, script, copies, is_alone)),
        "requirements": requirements(draft, package, script.code),
        "tests": tests(draft, package),
    }


def outputs(draft: Draft, field: Field, top: Package) -> Iterator[Value]:
    packages = list(_packages(draft, field, top))
    namesake = next((package for package in packages if package.is_top), None)
    first = script_of(draft, top, takes_default=True)
    scripts = [_own_script(draft, package, top, first) for package in packages]
    takers = [
        p for p, script in zip(packages, scripts, strict=True) if first and (p.is_top or p.files or script)
    ]
    builder = namesake or top  # conda-build runs the top level's script in this one's environments
    is_direct = (
        len(takers) == 1 and not scripts[packages.index(takers[0])] and _is_whole(takers[0], builder, first)
    )
    stage = scalar((*draft.choice(top.name), "-build")) if takers and not is_direct else NOTHING
    if stage:
        yield _staging(draft, builder, replace(first, is_staging=True), stage)
    elif not namesake and top.requirements and not takers:
        reason = "no package of the recipe is built with them"
        draft.note("dropped", "the top level's requirements", reason, top.requirements.line)
    if top.test and not namesake:
        draft.note("dropped", "the top level's test", "conda-build runs it for no package", top.test.line)
        draft.quote(top.test, top.test.line)
    _check_scripts(draft, list(zip(packages, scripts, strict=True)), bool(first))
    for package, script in zip(packages, scripts, strict=True):
        is_taker = package in takers
        before = [script, *([first] if is_taker else [])]
        _check_made_licences(draft, package.about["license_file"] | top.about["license_file"], before, first)
        yield _output(
            draft, package, top, first if is_taker and is_direct else script, stage if is_taker else NOTHING
        )


def _packages(draft: Draft, field: Field, top: Package) -> Iterator[Package]:
    names = draft.original.texts_at(top.name.line)
    for item in field.items:
        own = Field((item,))
        draft.refuse_others(own, OUTPUT_KEYS, "an output")
        is_named_alike = len(names) == 1 and draft.original.texts_at(own["name"].line) == names
        is_top = is_named_alike or [p.text for p in own["name"].scalars] == [p.text for p in top.name.scalars]
        if is_top and own["test"]:
            _about_own_test(draft, own["test"], top)
        yield output(item, top, is_top)
    if any(o.node is rendered.document for _, rendered in draft.original.built for o in rendered.outputs):
        yield replace(top, build=top.build.replacing(skip=ABSENT))  # it requires one of its outputs


def _is_whole(taker: Package, builder: Package, script: Script) -> bool:
    """Whether a package takes all of a build, in the same environments, so that the build can be its own."""
    names = {name for part in script.commands for name in names_in(part.text)}
    reads_its_name = "PKG_" in script.code or any(name.startswith("PKG_") for name in names)
    return not taker.files and (
        taker is builder
        or (
            not reads_its_name
            and all(taker.requirements[key] == builder.requirements[key] for key in ("build", "host"))
        )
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


def _check_scripts(draft: Draft, scripts: list[tuple[Package, Script]], is_staged: bool) -> None:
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


def _check_made_licences(draft: Draft, files: Field, before: Sequence[Script], first: Script) -> None:
    """`before` are the scripts that run before a package is packed. `first` is the top level's."""
    for name in filter(None, (plain(part.text) for part in files.scalars)):
        is_made = name in first.code and not draft.original.folder.has(name)
        if is_made and not any(name in script.code for script in before):
            message = f"an output would lack {name}, which only the top level's script makes"
            draft.open_item(message, "give that output a `license_file` of its own", files.line)


def _staging(draft: Draft, builder: Package, script: Script, name: Value) -> Value:
    draft = for_package(draft, replace(builder, build=builder.build.replacing(skip=ABSENT)))
    stage = replace(
        builder,
        build=ABSENT.replacing(script_env=builder.build["script_env"], script=builder.build["script"]),
        requirements=builder.requirements.replacing(run=ABSENT, run_constrained=ABSENT),
        script_file=ABSENT,
    )
    entries = {
        "staging": mapping({"name": replace(name)}),
        "build": mapping({"script": build_script(draft, stage, script, (), is_alone=False)}),
        "requirements": requirements(draft, stage, script.code),
    }
    return mapping(entries)


def _output(draft: Draft, package: Package, top: Package, script: Script, stage: Value) -> Value:
    draft = for_package(draft, package)
    if not stage and package.build["number"] == top.build["number"]:
        package = replace(package, build=package.build.replacing(number=ABSENT))
    own_about = ABSENT.replacing(
        **{k: package.about[k] for k in package.about.keys if package.about[k] != top.about[k]}
    )
    entries = {
        "package": mapping(
            identity(draft, package) | ({"version": NOTHING} if package.version == top.version else {})
        ),
        # conda-build gives an output only the run exports of its own environments.
        "inherit": mapping({"from": Value(stage.content), "run_exports": flag(FALSE, 0)})
        if stage
        else NOTHING,
        **package_sections(draft, package, top, script),
        "about": about(draft, own_about),
    }
    return mapping(entries, package.line)
