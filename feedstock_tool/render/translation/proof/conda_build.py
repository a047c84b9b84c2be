"""What conda-build makes of a rendered meta.yaml."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from feedstock_tool.project.licenses import named_license
from feedstock_tool.recipe.functions import PIN, with_star
from feedstock_tool.recipe.model import Output, Rendered
from feedstock_tool.recipe.sweep import View
from feedstock_tool.render.translation import differences
from feedstock_tool.render.translation.original import Original
from feedstock_tool.render.translation.proof.package import (
    CHECKED,
    Facts,
    Package,
    Run,
    Tests,
    as_set,
    canonical,
    code_lines,
    flattened,
    option,
    own_string,
    own_values,
    with_files_read,
    with_pip,
    with_range,
)
from feedstock_tool.versions import package_name
from feedstock_tool.yaml_nodes import Node

_NOT_HANDED_ON = ("entry_points", "noarch", "run_exports", "script")
_BESIDE_BUILD = ("entry_points", "noarch", "run_exports", "string", "track_features")


class CondaBuild:
    def __init__(self, original: Original, view: View, rendered: Rendered) -> None:
        self.original, self.folder, self.view, self.rendered = original, original.folder, view, rendered
        self.document = rendered.document
        self.is_windows = view.target.platform.startswith("win")

    def packages(self) -> dict[str, Facts]:
        return {output.name.lower(): self._package(output).facts(output) for output in self.rendered.outputs}

    def _package(self, output: Output) -> Package:
        node, document = output.node, self.document
        is_top = output.name == document["package"]["name"].text
        build, listed = self._build_of(node, is_top), _sections(node["requirements"])
        first = self._first_run()
        if not document["outputs"]:
            run, staging = first, None
        else:
            own = [self.folder.text(node["script"].text) or ""] if node["script"] else build["script"].texts
            is_the_top_levels = (
                is_top and not node["script"] and build["script"] is document["build"]["script"]
            )
            run = self._run(build, listed, [] if is_the_top_levels else own)
            staging = first if first.lines and (is_top or node["files"] or run.lines) else None
        at_run_time = as_set(
            self._at_run_time(spec, listed)
            for spec in listed["run"].texts
            if package_name(spec) != output.name
        )
        exports = build["run_exports"]
        files = node["files"]
        others = {
            "version": (output.version,),
            "build number": (str(output.build_number),),
            "build string": own_string(build),
            "noarch": as_set([re.sub("(?i)^true$", "generic", build["noarch"].text)]),
            "sources": tuple(line for source in self.rendered.sources for line in _source(source)),
            "run requirements": at_run_time,
            "run constraints": self._specs(listed["run_constrained"], is_exact=True),
            "run exports": as_set(
                f"{new}: {spec}"
                for old, new in differences.RUN_EXPORT_KINDS.items()
                for spec in self._specs(
                    exports[old] if exports.mapping or old != "weak" else exports, "constrain" in old
                )
            ),
            "ignored run exports": as_set(map(package_name, build["ignore_run_exports"].texts)),
            "packages whose run exports are ignored": as_set(
                map(package_name, build["ignore_run_exports_from"].texts)
            ),
            "files": as_set(
                f"{kind} {pattern}".replace("\\", "/")
                for kind in ("include", "exclude")
                for pattern in (files[kind] if files.mapping or kind == "exclude" else files).texts
            ),
            "options": as_set(self._options(build, listed)),
            **self._tests(output, is_top, at_run_time),
            **_about(node["about"], document["about"]),
            "extra": as_set(flattened(document["extra"])),
        }
        return Package(run, staging, others)

    def _first_run(self) -> Run:
        """The top level's script. It runs as the output of the recipe's own name, if there is one."""
        document, package = self.document, self.document["package"]
        for output in (o for o in self.rendered.outputs if o.name == package["name"].text):
            run = self._run(output.node["build"], _sections(output.node["requirements"]), self._top_script())
            return run.of(own_values(output.name, output.version, output.build_number))
        own = own_values(package["name"].text, package["version"].text, document["build"]["number"].text or 0)
        return self._run(document["build"], document["requirements"], self._top_script()).of(own)

    def _specs(self, node: Node, is_exact: bool = False) -> tuple[str, ...]:
        return as_set(self._spec(spec, is_exact) for spec in node.texts)

    def _spec(self, spec: str, is_exact: bool = False) -> str:
        """conda ignores a `.*` after `<`, `>` or `~=`."""
        spec = re.sub(r"([<>~]=? *[^\s,|*]+?)\.?\*", r"\1", with_range(spec, self.rendered.outputs, False))
        return canonical(spec if is_exact else with_star(spec))

    def _build_of(self, node: Node, is_top: bool) -> Node:
        if is_top or "build" in node.mapping:
            return node["build"]
        top = {
            key: value for key, value in self.document["build"].mapping.items() if key not in _NOT_HANDED_ON
        }
        return node.with_value(top | {key: node[key] for key in _BESIDE_BUILD if node[key]})

    def _top_script(self) -> list[str]:
        return self.document["build"]["script"].texts or [
            self.folder.text("bld.bat" if self.is_windows else "build.sh") or ""
        ]

    def _run(self, build: Node, listed: Node, script: Iterable[str]) -> Run:
        lines = tuple(with_files_read(code_lines("\n".join(script)), self.folder))
        variables = [
            next(code_lines(text.replace('"', "")), "")
            for text in build["script_env"].texts
            if not text.endswith("=")
        ]
        run = Run(
            lines,
            self._specs(listed["build"]),
            self._specs(listed["host"]),
            as_set(variables if lines else ()),
        )
        return with_pip(run, self.folder, "host" in listed.mapping)

    def _at_run_time(self, spec: str, listed: Node) -> str:
        name = package_name(spec)
        pin = self.view.variants.run_pins.get(name)
        installed = map(package_name, (listed["host"] or listed["build"]).texts)
        if pin and name not in differences.PINNED_BY_THEMSELVES and name in installed:
            return f"{name} ${{PIN/compatible/{pin.get('min_pin', 'x.x.x.x.x.x')}/{pin.get('max_pin', 'x')}}}"
        is_unpinned = PIN.search(spec) and not any(listed[section].texts for section in ("build", "host"))
        return name if is_unpinned and re.search("PIN/(same|compatible)", spec) else self._spec(spec)

    def _options(self, build: Node, listed: Node) -> Iterator[str]:
        for key, path in differences.MOVED_OPTIONS.items():
            yield from (option(path, text.removeprefix("$RPATH/")) for text in build[key].texts)
        for old, new in differences.LINKING_CHECKS.items():
            if (build[old] or self.original.forge_config["conda_build"][old]).is_set:
                yield option(("dynamic_linking", new), "error")
        if (detects := build["detect_binary_files_with_prefix"]) and not detects.is_set:
            yield option(("prefix_detection", "ignore_binary_files"), "true")
        yield option(("variant", "down_prioritize_variant"), str(len(build["track_features"].texts)))
        asked = build["merge_build_host"]
        has_compiler = any("compiler(" in item.location.excerpt for item in listed["build"].items)
        is_native = self.view.target.platform == self.view.target.built_on
        by_itself = is_native and not asked and "host" not in listed.mapping and not has_compiler
        if asked.is_set or (by_itself and listed["build"].texts):
            yield option(("merge_build_and_host_envs",), "true")

    def _tests(self, output: Output, is_top: bool, at_run_time: tuple[str, ...]) -> Facts:
        test, tests = (is_top and self.document["test"]) or output.node["test"], Tests(at_run_time)
        requires = self._specs(test["requires"])
        tests.add_imports(test["imports"].texts, requires)
        names = test["script"].texts if output.node is not self.document else []
        if is_top and not names:
            names = [
                name
                for suffix in differences.TEST_FILE_RUNNERS
                if self.folder.has(name := f"run_test{suffix}")
            ]
        lines, files = [], test["files"].texts
        for name in names:
            suffix = PurePosixPath(name).suffix
            if suffix in differences.TEST_FILE_RUNNERS and suffix != (".sh" if self.is_windows else ".bat"):
                lines.append(
                    f"{differences.TEST_FILE_RUNNERS[suffix]} {'./' if suffix == '.sh' else ''}{name}"
                )
                files.append(name)
        checked = [CHECKED] if self.is_windows else []
        commands = [
            line for text in (*lines, *test["commands"].texts) for line in (*code_lines(text), *checked)
        ]
        tests.add_commands(commands, requires, {"recipe": files, "source": test["source_files"].texts})
        return {**tests.facts(), "downstream tests": as_set(test["downstreams"].texts)}


def _sections(listed: Node) -> Node:
    return listed.with_value({"host": listed, "run": listed}) if isinstance(listed.value, list) else listed


def _source(source: Node) -> Iterator[str]:
    if urls := source["url"].texts:
        yield from (f"url {url}" for url in urls)
        yield from (f"{key} {source[key].text.lower()}" for key in ("sha256", "md5") if source[key])
        name = source["fn"].text or PurePosixPath(urlsplit(urls[0]).path).name
        is_unpacked = name.endswith(differences.UNPACKED_BY_CONDA_BUILD) and not name.endswith(".whl")
        yield "unpacked" if is_unpacked else f"saved as {name}"
    elif source["git_url"]:
        revision = source["git_rev"] or source["git_tag"] or source["git_branch"]
        yield f"git {source['git_url'].text} {revision.text}"
    elif source["path"]:
        yield f"path {source['path'].text}"
    else:
        return
    yield f"into ./{source['folder'].text}"
    yield from (f"patch {name}" for name in source["patches"].texts)


def _first_address(text: str) -> tuple[str, ...]:
    return (found[0],) if (found := differences.ADDRESS.match(text)) else ()


def _about(own: Node, top: Node) -> Facts:
    """In recipe.yaml, an output's `about` adds to the top level's, which can only add to what is said."""
    about = top.with_value({**top.mapping, **{key: value for key, value in own.mapping.items() if value}})
    files = (
        re.sub(r"^\$\{(RECIPE|SRC)_DIR\}/*", "", t.replace("\\", "/") if "$" in t else t)
        for t in about["license_file"].texts
    )
    return {
        "licence": as_set([named_license(about["license"].text)]),
        "licence files": as_set(files),
        **{key: tuple(about[key].text.split()) for key in ("summary", "description", "license_family")},
        **{
            differences.ABOUT_KEYS[key]: _first_address(about[key].text)
            for key in ("home", "dev_url", "doc_url")
        },
    }
