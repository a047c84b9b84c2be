"""What rattler-build makes of a rendered recipe.yaml. A value that it would refuse says so."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from feedstock_tool.project.licenses import spdx_expression
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.functions import PIN
from feedstock_tool.recipe.model import Output, Rendered, is_static
from feedstock_tool.recipe.sweep import View
from feedstock_tool.render.translation import differences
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
    with_files_read,
    with_range,
)
from feedstock_tool.versions import is_strict, package_name, parse_version
from feedstock_tool.yaml_nodes import Node

_COPIES_LICENSE = re.compile(r'(?:cp|copy) "(.+)" "\$\{SRC_DIR\}[/\\](.+\.license)"')
_OPTIONS = ("python", "dynamic_linking", "prefix_detection", "always_include_files", "always_copy_files")
REFUSED = "(which rattler-build refuses)"
_HASH_LENGTHS = {"sha256": 64, "md5": 32}


def _refused(text: str) -> str:
    return f"{text} {REFUSED}"


class RattlerBuild:
    def __init__(self, folder: RecipeFolder, view: View, rendered: Rendered) -> None:
        self.folder, self.view, self.rendered = folder, view, rendered
        self.document = rendered.native
        self.is_windows = view.target.platform.startswith("win")
        self.listed = self.document["outputs"].items

    def packages(self) -> dict[str, Facts]:
        nodes = [node for node in self.listed if not node["staging"]] if self.listed else [self.document]
        return {
            output.name.lower(): self._package(node, output).facts(output)
            for node, output in zip(nodes, self.rendered.outputs, strict=True)
        }

    def _package(self, node: Node, output: Output) -> Package:
        build, listed = node["build"], node["requirements"]
        stage = next(
            (
                s
                for s in self.listed
                if s["staging"] and s["staging"]["name"].text == node["inherit"]["from"].text
            ),
            None,
        )
        copies: dict[str, str] = {}
        run = self._run(node, copies)
        about = self.document["about"].with_value({**self.document["about"].mapping, **node["about"].mapping})
        exports, files = listed["run_exports"], build["files"]
        at_run_time = self._specs(listed["run"])
        others = {
            "version": (
                output.version
                if not is_static(output.version) or parse_version(output.version)
                else _refused(output.version),
            ),
            "build number": (str(output.build_number),),
            "build string": own_string(build),
            "noarch": tuple(
                text if text in ("python", "generic") else _refused(f"`{text}`")
                for text in ([build["noarch"].text] if "noarch" in build.mapping else [])
            ),
            "sources": tuple(line for source in self.document["source"].items for line in _source(source)),
            "run requirements": at_run_time,
            "run constraints": self._specs(listed["run_constraints"]),
            "run exports": as_set(
                f"{kind}: {spec}"
                for kind, specs in (exports.mapping or {"weak": exports}).items()
                for spec in self._specs(specs)
            ),
            "ignored run exports": as_set(map(package_name, listed["ignore_run_exports"]["by_name"].texts)),
            "packages whose run exports are ignored": as_set(
                map(package_name, listed["ignore_run_exports"]["from_package"].texts)
            ),
            "files": as_set(
                f"{kind} {t}"
                for kind, own in (files.mapping or {"include": files}).items()
                for t in own.texts
            ),
            "options": as_set(_options(build)),
            **self._tests(node["tests"], at_run_time),
            "licence": as_set(spdx_expression(text) or _refused(text) for text in about["license"].texts),
            "licence files": as_set(copies.get(name, name) for name in about["license_file"].texts),
            **{key: tuple(about[key].text.split()) for key in ("summary", "description", "license_family")},
            **{key: tuple(about[key].texts) for key in ("homepage", "repository", "documentation")},
            "extra": as_set(flattened(self.document["extra"])),
        }
        staging = self._run(stage, {}).of(_own_values_in(stage)) if stage else None
        return Package(run, staging if staging and staging.lines else None, others)

    def _specs(self, node: Node) -> tuple[str, ...]:
        names = {output.name.lower() for output in self.rendered.outputs}

        def checked(spec: str) -> str:
            pin = PIN.search(spec)
            is_stray_pin = pin and pin[1] in ("exact", "range") and package_name(spec) not in names
            is_loose = is_static(spec) and not is_strict(spec)
            return (
                _refused(spec)
                if is_stray_pin or is_loose or (pin and pin.end() < len(spec))
                else canonical(with_range(spec, self.rendered.outputs, True))
            )

        return as_set(map(checked, node.texts))

    def _run(self, node: Node, copies: dict[str, str]) -> Run:
        """Notes in `copies` the licence files that the script only fetches for rattler-build."""
        script, listed = node["build"]["script"], node["requirements"]
        lines: list[str] = []
        for line in code_lines(self._script_text(script, has_default=node is self.document)):
            if found := _COPIES_LICENSE.fullmatch(line):
                copies[found[2]] = found[1].replace("\\", "/")
            else:
                lines.append(line)
        variables = [next(code_lines(f"{k}={v.text}")) for k, v in script["env"].mapping.items() if v]
        variables = [text.replace('"', "") if self.is_windows else text for text in variables]
        variables += script["secrets"].texts
        lines = list(with_files_read(lines, self.folder))
        return Run(
            tuple(lines),
            self._specs(listed["build"]),
            self._specs(listed["host"]),
            as_set(variables if lines else ()),
        )

    def _script_text(self, script: Node, has_default: bool) -> str:
        """A script of one line is the name of a file, if the recipe has such a file."""
        suffix = ".bat" if self.is_windows else ".sh"
        if "file" in script.mapping:
            return self.folder.text(script["file"].text) or _refused(f"the file `{script['file'].text}`")
        if script.value is None or (script.mapping and "content" not in script.mapping):
            return (has_default and self.folder.text(f"build{suffix}")) or ""
        commands = (script["content"] if script.mapping else script).texts
        if len(commands) == 1 and not script.mapping and len(commands[0]) < 200:
            name = commands[0] if PurePosixPath(commands[0]).suffix else commands[0] + suffix
            return self.folder.text(name) or commands[0]
        # On Windows a check follows each item, so none can be continued.
        return "\n".join(f"{c}\n" if self.is_windows and c.endswith("^") else c for c in commands)

    def _tests(self, node: Node, at_run_time: tuple[str, ...]) -> Facts:
        tests = Tests(at_run_time)
        checked = [CHECKED] if self.is_windows else []
        for test in node.items:
            python = test["python"]
            versions = [canonical(f"python {text}") for text in python["python_version"].texts]
            tests.add_imports(
                [*python["imports"].texts, *test["perl"]["uses"].texts, *test["r"]["libraries"].texts],
                versions,
            )
            tests.checks_pip |= bool(python) and python["pip_check"].text != "false"
            script = test["script"]
            lines = [
                line
                for text in (script["content"] if script.mapping else script).texts
                for line in (*code_lines(text), *checked)
            ]
            check = next(code_lines(differences.ERROR_CHECK))
            files = {place: test["files"][place].texts for place in ("recipe", "source")}
            tests.add_commands(
                (CHECKED if line == check else line for line in lines),
                self._specs(test["requirements"]["run"]),
                files,
            )
        return {**tests.facts(), "downstream tests": as_set(test["downstream"].text for test in node.items)}


def _own_values_in(stage: Node) -> dict[str, str]:
    given = stage["build"]["script"]["env"]
    return {name: given[name].text or f"(an output's {name})" for name in differences.NOT_IN_STAGING}


def _options(build: Node) -> Iterator[str]:
    keys = (*_OPTIONS, "merge_build_and_host_envs")
    chosen = {key: build[key] for key in keys} | {
        "variant/down_prioritize_variant": build["variant"]["down_prioritize_variant"]
    }
    for line in flattened(build.with_value(chosen)):
        path, _, value = line.partition(": ")
        yield option(path.split("/"), value)


def _source(source: Node) -> Iterator[str]:
    if urls := source["url"].texts:
        yield from (f"url {url}" if re.match(r"\w+://|\$", url) else _refused(url) for url in urls)
        for key, length in _HASH_LENGTHS.items():
            if key in source.mapping:
                text = source[key].text.lower()
                yield (
                    f"{key} {text}"
                    if re.fullmatch(f"[0-9a-f]{{{length}}}|\\$.*", text)
                    else _refused(f"{key} {text}")
                )
        if "file_name" in source.mapping and not source["file_name"].text:
            yield _refused("an empty `file_name`")
        name = PurePosixPath(urlsplit(urls[0]).path).name
        is_unpacked = not source["file_name"] and name.endswith(differences.UNPACKED_BY_RATTLER_BUILD)
        yield "unpacked" if is_unpacked else f"saved as {source['file_name'].text or name}"
    elif source["git"]:
        yield f"git {source['git'].text} {(source['rev'] or source['tag'] or source['branch']).text}"
    elif source["path"]:
        yield f"path {source['path'].text}"
    else:
        yield _refused("a source without an address")
    yield f"into ./{source['target_directory'].text}"
    yield from (f"patch {name}" for name in source["patches"].texts)
