"""The platforms on which a feedstock is read, and the variants of each."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from feedstock_tool.platforms import ALL_SELECTOR_NAMES, SELECTOR_NAMES, Target
from feedstock_tool.recipe import v1_language
from feedstock_tool.recipe.folder import RecipeFolder
from feedstock_tool.recipe.forge_config import enabled_platforms, target_of
from feedstock_tool.recipe.sandbox import Sandbox
from feedstock_tool.recipe.tags import words_in
from feedstock_tool.recipe.variant_files import (
    V1_VARIANT_FILE,
    VARIANT_FILE,
    EmptyZip,
    VariantFile,
    builtin_pinning,
    v1_variants,
    variants_in,
)
from feedstock_tool.recipe.variants import Variants
from feedstock_tool.yaml_nodes import Node, parse_file

TELLS_PYTHONS_APART = frozenset(["py", "python", "is_python_min", "CONDA_PY", "PY_VER"])
_TELLS_PLATFORMS_APART = ALL_SELECTOR_NAMES | {"target_platform", "host_platform", "build_platform", "SUBDIR"}
_USUAL_PLATFORMS = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64", "win-64")
_CUDA_COMPILER = re.compile(r"""compiler\(\s*['"]cuda['"]""")


@dataclass(frozen=True)
class ReadOptions:
    platforms: tuple[str, ...] = ()  # in place of those that the feedstock enables
    pythons: tuple[str, ...] = ("3.12",)  # for a feedstock that lists none
    environment: Mapping[str, str] = field(default_factory=dict)  # all that the recipe sees of one
    pinning: VariantFile | None = None  # in place of the built-in essentials
    # For checking: read every platform that the recipe tells apart, and each distinct result only once.
    probe: bool = False
    skips_ci_support: bool = False  # read the files that people edit, as a rerender would


class PlatformMatrix(NamedTuple):
    target: Target
    is_enabled: bool  # false where the platform is read only to be checked
    variants: Variants


class Matrices:
    """A feedstock's variant files. `mentioned` are the words in its recipe's conditions and templates."""

    def __init__(self, folder: RecipeFolder, text: str, mentioned: set[str], forge_config: Node) -> None:
        self.folder = folder
        self.forge_config = forge_config
        self.ci_files = sorted((folder.feedstock.root / ".ci_support").glob("*.yaml"))
        own = self._own_file(VARIANT_FILE)
        self.variant_file = None if own is None else VariantFile(folder.path / VARIANT_FILE, own)
        self._v1_text = self._own_file(V1_VARIANT_FILE) if folder.feedstock.is_v1 else None
        self._mentioned = mentioned | words_in(own or "", self._v1_text or "")
        self._with_cuda = _CUDA_COMPILER.search(text) is not None

    def in_force(self, options: ReadOptions) -> Iterator[PlatformMatrix]:
        """The variants of each platform: from .ci_support if it has files, or else as `listed` has them."""
        return (
            self._generated(options)
            if self.ci_files and not options.skips_ci_support
            else self.listed(options)
        )

    def listed(self, options: ReadOptions) -> Iterator[PlatformMatrix]:
        """The variants of each platform, from the variant files that people edit."""
        enabled = options.platforms or enabled_platforms(self.forge_config)
        for platform in dict.fromkeys([*enabled, *(self._told_apart() if options.probe else ())]):
            target = target_of(platform, self.forge_config)
            try:
                yield PlatformMatrix(target, platform in enabled, self._variants_on(target, options))
            except EmptyZip:
                if platform in enabled:
                    raise

    def _generated(self, options: ReadOptions) -> Iterator[PlatformMatrix]:
        for path in self.ci_files:
            generated = variants_in(parse_file(path, self.folder.yaml_text(path)))
            platform = generated.values.get("target_platform", ["-".join(path.stem.split("_")[:2])])[0]
            if platform in (options.platforms or SELECTOR_NAMES):
                target = target_of(platform, self.forge_config)
                variants = generated.over(self._variants_on(target, options), is_generated=True)
                yield PlatformMatrix(target, True, variants)

    def _variants_on(self, target: Target, options: ReadOptions) -> Variants:
        environment = {"CF_CUDA_ENABLED": str(self._with_cuda), "BUILD_PLATFORM": target.built_on}
        environment |= options.environment
        if options.pinning:
            variants = options.pinning.on(target, environment)
        else:
            one_will_do = options.probe and not self._mentioned & TELLS_PYTHONS_APART
            pythons = ReadOptions.pythons if one_will_do else options.pythons
            variants = builtin_pinning(target.platform, self._with_cuda, pythons)
        if self.variant_file:
            # To conda-build, `target_platform` is a variant key, and there is no variant yet.
            unknown = {} if self.folder.feedstock.is_v1 else {"target_platform": False}
            variants = self.variant_file.on(target, environment, **unknown).over(variants)
        if self._v1_text is not None:
            document = parse_file(self.folder.path / V1_VARIANT_FILE, self._v1_text)
            variants = v1_variants(document, target, Sandbox(self.folder, is_v1=True)).over(variants)
        return variants

    def _told_apart(self) -> list[str]:
        """The usual platforms, and the rarer ones that the recipe names, if it names any."""
        own_names = v1_language.PLATFORM_NAMES if self.folder.feedstock.is_v1 else frozenset()
        if self._mentioned.isdisjoint(_TELLS_PLATFORMS_APART | own_names):
            return []
        rare = self._mentioned.intersection(["ppc64le", "s390x", "riscv64"])
        return [*_USUAL_PLATFORMS, *(f"linux-{name}" for name in sorted(rare))]

    def _own_file(self, name: str) -> str | None:
        return self.folder.yaml_text(self.folder.path / name) if name in self.folder.names else None
