"""A `Package` as recipe.yaml."""

import re
from collections.abc import Sequence

from feedstock_tool.convert.fold.conda_forge import forge_matrix
from feedstock_tool.convert.package import (
    ALWAYS,
    Computed,
    Condition,
    Conditional,
    Field,
    OpenItem,
    Package,
    Requirement,
    Slot,
    Source,
    Step,
    Test,
    Text,
)
from feedstock_tool.diagnostics import Location
from feedstock_tool.render import yaml_text
from feedstock_tool.render.conditions import VARIANT_KEYS, v1_test
from feedstock_tool.render.templating import fill
from feedstock_tool.render.writer import WITH_CUDA, RecipeWriter, as_item, indented

_SOURCE_KEYS = {"git_url": "git", "folder": "target_directory"}
_ABOUT_KEYS = {"home": "homepage", "dev_url": "repository"}
_PIP_CHECK = (Conditional("pip check"), Conditional(Requirement("pip")))


def sole_command(package: Package) -> str:
    """The script of a noarch package, if it is one call of pip. Unlike build.sh, that runs on Windows too."""
    steps = [entry.item for entry in package.contents[Slot.SCRIPT]]
    has_more = package.contents[Slot.HELPERS] or package.contents[Slot.VARIABLES] or len(steps) != 1
    if not package.python_min or has_more or not isinstance(steps[0], Step):
        return ""
    found = re.fullmatch(r'"\$\{PYTHON\}" (-m pip install [\w. -]+)', steps[0].code)
    return f"${{{{ PYTHON }}}} {found[1]}" if found else ""


class RecipeYamlWriter(RecipeWriter):
    is_v1 = True

    def text(self, maintainers: Sequence[str]) -> str:
        contents = self.contents
        versions: list[tuple[Text, Condition]] = [
            ((e.item,), e.when) for e in contents[Slot.VERSION] if isinstance(e.item, str)
        ]
        version = f'"{versions[0][0][0]}"' if len(versions) == 1 else self._choice(versions)
        return fill(
            "recipe.yaml.j2",
            **self.shared_values(maintainers) | self._tests(),
            variables=self._variables(contents[Slot.VARIABLES], Slot.HELPERS, Slot.SCRIPT),
            version=[*self.open_items(contents[Slot.VERSION]), f"version: {version}"],
            source=self._source(),
            has_about=any(isinstance(entry.item, Field) for entry in contents[Slot.ABOUT]),
            has_source=any(
                isinstance(e.item, Source) for s in (Slot.SOURCE, Slot.MORE_SOURCES) for e in contents[s]
            ),
            skip=[f"- {self._skip(clause)}" for clause in self.package.skip],
            with_cuda=v1_test(WITH_CUDA),
            **self._for_conda_forge(maintainers),
        )

    def _for_conda_forge(self, maintainers: Sequence[str]) -> dict[str, object]:
        is_for_it = self.package.is_for_conda_forge
        lacking = OpenItem(
            "conda-forge needs a maintainer",
            "render with --maintainer and your GitHub name",
            Location(self.recipe_folder / "recipe.yaml"),
        )
        return {
            "sets_python_min": not is_for_it or self.package.python_min != forge_matrix().python[0],
            "command": is_for_it and sole_command(self.package),
            "last_open_item": yaml_text.open_item(lacking) if is_for_it and not maintainers else [],
        }

    def _skip(self, clause: tuple[Test, ...]) -> str:
        """conda-forge's oldest Python has a key of its own, which moves with the pinning."""
        is_pinned = self.package.is_for_conda_forge and self.package.is_abi3
        is_oldest = is_pinned and clause == (Test("python", "!=", forge_matrix().python[0]),)
        return "not is_python_min" if is_oldest else v1_test((clause,))

    def conditional(self, texts: list[str], when: Condition) -> list[str]:
        items = [f"- {text}" for text in texts]
        if when == ALWAYS:
            return items
        then = [f"then: {texts[0]}"] if len(texts) == 1 else ["then:", *indented(items)]
        return as_item([f"if: {v1_test(when)}", *then])

    def scalar(self, text: Text | str) -> str:
        is_bare_version = text == (
            "cuda-version",
            " ",
            Computed("cuda"),
        )  # conda-build reads it as `12.9.*`
        return super().scalar((*text, ".*") if is_bare_version else text)

    def field(self, key: str, choices: list[tuple[Text, Condition]]) -> list[str]:
        value, when = choices[0]
        head, *rest = yaml_text.block(value, is_v1=True) if when == ALWAYS else [self._choice(choices)]
        return [f"{_ABOUT_KEYS.get(key, key)}: {head}", *rest]

    def _choice(self, choices: list[tuple[Text, Condition]]) -> str:
        """Writes a conditional value as one scalar, since only a list's items can have an `if`."""
        if choices[0][1] == ALWAYS:
            return self.scalar(choices[0][0])
        branches = (f"{yaml_text.expression(value)} if {v1_test(when)}" for value, when in choices)
        return yaml_text.templated(" else ".join(branches))

    def _variables(self, entries: Sequence[Conditional], *scripts: Slot) -> list[str]:
        """The script's variables, including the variant keys that its conditions read."""
        axes = {
            test.axis for slot in scripts for e in self.contents[slot] for clause in e.when for test in clause
        }
        by_name: dict[str, list[tuple[Text, Condition]]] = {
            key: [((Computed(axis),), ALWAYS)] for axis, key in VARIANT_KEYS.items() if axis in axes
        }
        for entry in entries:
            if isinstance(entry.item, Field):
                by_name.setdefault(entry.item.name, []).append((entry.item.value, entry.when))
        return [f"{self.scalar(name)}: {self._choice(choices)}" for name, choices in by_name.items()]

    def _source(self) -> list[str]:
        main, more = self.contents[Slot.SOURCE], self.contents[Slot.MORE_SOURCES]
        sources = [(e.item, e.when, e in main) for e in (*main, *more) if isinstance(e.item, Source)]
        has_main = any(is_main for _, _, is_main in sources)
        lines = self.open_items([*main, *more, *(() if has_main else self.contents[Slot.PATCHES])])
        for source, when, is_main in sources:
            revision = (
                "rev" if re.fullmatch(r"[0-9a-f]{7,40}", str(next(iter(source.git_rev), ""))) else "tag"
            )
            keys = _SOURCE_KEYS | {"git_rev": revision}
            own = [
                f"{keys.get(key, key)}: {self.scalar(value)}"
                for key, value in self.source_values(source).items()
            ]
            own += ["lfs: true"] if source.has_large_files and source.git_url else []
            own += self.patches() if is_main else []
            if when != ALWAYS:
                lines += as_item([f"if: {v1_test(when)}", "then:", *indented(own)])
            else:
                lines += as_item(own) if len(sources) > 1 else own
        return lines

    def _tests(self) -> dict[str, object]:
        """`pip check` is an option of the import test here."""
        contents = self.contents
        has_imports = any(isinstance(e.item, str) and e.when == ALWAYS for e in contents[Slot.IMPORTS])
        pip_check = has_imports and _PIP_CHECK[0] in contents[Slot.TEST_COMMANDS]
        commands, requires = (
            [entry for entry in contents[slot] if not (pip_check and entry in _PIP_CHECK)]
            for slot in (Slot.TEST_COMMANDS, Slot.TEST_REQUIRES)
        )
        has_script = bool(contents[Slot.TEST_SCRIPT])
        if has_script:
            commands.append(Conditional("bash run_test.sh"))
        return {
            "pip_check": pip_check,
            "has_imports": any(isinstance(entry.item, str) for entry in contents[Slot.IMPORTS]),
            "has_commands": any(isinstance(entry.item, str) for entry in commands),
            "has_test_script": has_script,
            "test_commands": self.items(commands),
            "test_requires": self.requirements(requires),
            "test_variables": self._variables((), Slot.TEST_HELPERS, Slot.TEST_SCRIPT),
            "test_files": self.items(Conditional("**", entry.when) for entry in contents[Slot.TEST_FILES]),
            "test_open_items": self.open_items([*contents[Slot.IMPORTS], *commands, *requires]),
        }
