"""What a project's setup.py, and the scripts that it uses, compile and how."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from feedstock_tool.convert.evidence import Finding, Kind
from feedstock_tool.convert.survey.files import KERNEL_SUFFIXES, Files, line_at
from feedstock_tool.convert.survey.python_files import Module, text_of
from feedstock_tool.convert.survey.reachability import Builder
from feedstock_tool.convert.survey.switches import Read, reads_in, switches, variables_of
from feedstock_tool.convert.survey.targets import TARGET_FLAG, TOOLKIT_PATH, script_targets
from feedstock_tool.files import read_table
from feedstock_tool.project.python_syntax import last_name

_ENTRY_SCRIPTS = ("setup.py", "build.py", "hatch_build.py", "pdm_build.py")
_MOST_SCRIPTS = 40
_CARD_CHECK = "torch.cuda.is_available()"
_COMPILER_CALL = re.compile(r"(?:\S*/)?(cc|gcc|g\+\+|c\+\+|clang\+*|gfortran|nvcc|make|cmake)(?:\s|$)")
_ABI3_TAG = re.compile(
    r'(?m)^[^#\n]*?(?:(?:py[_-]limited[_-]api|py-api)\W{1,6}cp3(\d+)|"abi3-py3(\d+)"|"cp3(\d+)", "abi3")'
)
_CMAKE_LINE = re.compile(r"(?m)(^|&&|;)\s*cmake (?=$|[-.])")  # in a script for the shell
_MADE_FLAG = re.compile(r"\b(?:compute|sm)_\$[({]\w+[)}]")
_RUNNERS = ("call", "check_call", "check_output", "run", "Popen", "system", "spawn")


def findings(files: Files) -> Iterator[Finding]:
    scripts = _scripts(files)
    has_kernel_files = any(files.ending(*KERNEL_SUFFIXES))
    for module in scripts:
        reads = list(reads_in(module))
        calls = list(_compiler_calls(module))
        yield from calls
        yield from _needs(module, module is scripts[0])
        tool, sites = _kernel_sites(module, has_kernel_files)
        found = list(switches(module, reads, [test for node in sites for test in module.guards(node)]))
        if sites:
            way = _way_to_the_kernels(module, reads, found, tool, sites)
            # A helper that calls nvcc tests for CUDA files, which says nothing of a build without them.
            is_helper = tool == "nvcc" and module is not scripts[0]
            found += (finding for finding in way if not (is_helper and finding.kind is Kind.CPU_BUILD))
        yield from found
        yield from script_targets(module, reads, found)
        if not has_kernel_files and sites:
            named = (pair for pair in module.strings() if re.fullmatch(r"[\w./-]+\w\.cu", pair[0]))
            yield from (module.finding(Kind.MISSING_FILE, name, node) for name, node in list(named)[:1])
        for call in calls:
            if call.value == "make":
                yield from _other_build_files(files, "Makefile", "makefile")
            elif call.value == "cmake" and not any(files.ending("CMakeLists.txt")):
                yield replace(call, kind=Kind.MISSING_FILE, value="CMakeLists.txt")
    yield from _limited_api(files, scripts)
    yield from _other_build_files(files, "meson.build")


def _way_to_the_kernels(
    module: Module, reads: Sequence[Read], known: Sequence[Finding], tool: str, sites: Sequence[ast.AST]
) -> list[Finding]:
    """Finds what a builder needs to reach the kernels, beyond the switches that are known by name."""
    variables = variables_of(known)

    def gets_there(more: Mapping[str, str], has_card: bool = False) -> bool:
        builder = Builder(module, reads, {**variables, **more}, has_card=has_card)
        return any(builder.reaches(site) is not False for site in sites)

    found = [module.finding(Kind.KERNELS, tool, sites[0])]
    is_optional = all(_is_optional(module, site, module.guards(site), reads) for site in sites)
    if not gets_there({}):
        if read := next((r for r in reads if not r.is_negative and gets_there({r.name: r.on})), None):
            found.append(module.finding(Kind.CUDA_SWITCH, f"{read.name}={read.on}", read.node))
            is_optional = True
        elif gets_there({}, has_card=True) and _CARD_CHECK in module.text:
            found.append(module.finding(Kind.CARD_CHECK, _CARD_CHECK, module.uses("is_available")[0]))
        elif obstacle := Builder(module, reads, variables).obstacle(sites[0]):
            found.append(
                module.finding(Kind.UNSETTLED_GUARD, ast.unparse(obstacle).partition("\n")[0][:100], obstacle)
            )
    for_cpu = {f.name: f.setting for f in known if f.kind is Kind.CPU_SWITCH and "SKIP" not in f.name}
    without_cuda = Builder(module, reads, for_cpu, has_toolkit=False)
    if is_optional and not any(without_cuda.reaches(s) and not module.is_tried(s) for s in sites):
        found.append(module.finding(Kind.CPU_BUILD, tool, sites[0]))
    return found


def _scripts(files: Files) -> list[Module]:
    """The build scripts, and the helpers that they import.

    A module of the package itself, which setup.py may import for its version, is not among them.
    """
    names = [name for name in map(files.in_project, _ENTRY_SCRIPTS) if name in files.tree]
    helpers = [
        name for name in files.ending(".py") if re.search("build|setup", name.removeprefix(files.folder))
    ]
    modules: list[Module] = []
    for name in names:  # a list that grows by what they import
        if len(modules) < _MOST_SCRIPTS and (module := Module.parsed(name, files.text(name))):
            modules.append(module)
            parts = [dotted.strip(".").split(".") for dotted, _ in module.imports()]
            paths = {"/".join(own[:length]) for own in parts for length in range(1, len(own) + 1)}
            ends = tuple(f"/{path}{end}" for path in paths for end in (".py", "/__init__.py"))
            names += (helper for helper in helpers if f"/{helper}".endswith(ends) and helper not in names)
    return modules


def _compiler_calls(module: Module) -> Iterator[Finding]:
    if not module.uses(*_RUNNERS):
        return
    for text, node in module.strings():
        parent = module.parents[node]
        starts_list = isinstance(parent, ast.List | ast.Tuple) and parent.elts[0] is node
        is_command = starts_list or " -" in text or isinstance(parent, ast.Call | ast.JoinedStr)
        if (found := _COMPILER_CALL.match(text)) and is_command:
            yield module.finding(Kind.COMPILER_CALL, found[1], node)
        elif re.search(r"(^|\s)-shared(\s|$)", text):
            yield module.finding(Kind.COMPILER_CALL, "cc", node)
        elif re.search(r"\bsetup\w*\.py (build|install|develop)", text):  # a further project inside this one
            yield module.finding(Kind.COMPILER_CALL, "python", node)


def _needs(module: Module, is_entry: bool) -> Iterator[Finding]:
    known = read_table("sources")["imports"]
    for dotted, node in module.imports():
        is_tried = any(isinstance(outer, ast.Try) for outer in module.above(node))
        if (top := dotted.partition(".")[0]) in known and is_entry and not is_tried:
            yield module.finding(Kind.IMPORT, top, node)
    if "cpp_extension" in module.text:
        for node in module.uses("CppExtension", "CUDAExtension")[:1]:
            yield module.finding(Kind.TORCH_EXTENSION, "", node)
    texts = dict(module.strings())
    scripts = (node for text, node in texts.items() if _CMAKE_LINE.search(text) and module.uses("system"))
    for node in filter(None, [texts.get("cmake") or next(scripts, None)]):
        yield module.finding(Kind.RUNS_CMAKE, "CMAKE_ARGS" if "CMAKE_ARGS" in texts else "", node)
    libraries = read_table("sources")["libraries"]
    for text, node in module.strings():
        for number in re.findall(r"-std[= ]c\+\+(\d\d)\b", text):
            yield module.finding(Kind.STANDARD, number, node)
        is_listed = text.lower() in libraries and isinstance(module.parents[node], ast.List)
        if is_listed and any("lib" in _holder(outer).lower() for outer in module.above(node)):
            yield module.finding(Kind.LIBRARY, text.lower(), node)
        for name in re.findall(r"(?:^|\s)-l([\w-]+)", text.lower()):
            if name in libraries:
                yield module.finding(Kind.LIBRARY, name, node)


def _holder(node: ast.AST) -> str:
    """The name under which a node keeps the values in it: a keyword, a variable, or what is called."""
    if isinstance(node, ast.keyword):
        return node.arg or ""
    if isinstance(node, ast.Call):  # as in `libraries.extend([…])`
        return last_name(getattr(node.func, "value", node.func))
    return last_name((getattr(node, "targets", None) or [getattr(node, "target", node)])[0])


def _kernel_sites(module: Module, has_kernel_files: bool) -> tuple[str, Sequence[ast.AST]]:
    """The places that hand CUDA sources to a compiler. A pattern for `package_data` only ships them."""
    sources = [
        node
        for text, node in module.strings()
        if re.search(r"\.cu\b", text) and not any("data" in _holder(outer) for outer in module.above(node))
    ]
    if (extensions := module.uses("CUDAExtension")) and (has_kernel_files or sources):
        return "torch", extensions
    has_nvcc = any(re.search(r"\bnvcc\b", text) for text, _ in module.strings())
    # Prefer the names of source files to a bare ".cu", which only tests a suffix.
    files = [node for node in sources if node.value != ".cu"] or sources
    return "nvcc", files if has_nvcc else []


def _is_optional(module: Module, node: ast.AST, guards: Sequence[ast.expr], reads: Sequence[Read]) -> bool:
    """Whether the script checks for CUDA before it compiles kernels. A switch to skip them is no check."""
    skipping = {read.node for read in reads if read.is_negative}
    for test in guards:
        nodes = module.feeding(test)
        words = " ".join(last_name(part) or text_of(part) for part in nodes)
        if skipping.isdisjoint(nodes) and re.search(r"(?i)cuda|gpu|nvcc|cpu", words):
            return True
    return module.is_tried(node)


def _other_build_files(files: Files, *names: str) -> Iterator[Finding]:
    """Finds nvcc, fixed targets and toolkit paths in Makefiles or meson.build, by searching their text."""
    texts = {name: re.sub(r"#.*", "", files.text(name)) for name in files.ending(*names)}
    compiles = re.compile(r"\bnvcc\b|\b(project|add_languages)\([^)]*'cuda'")
    sites = [(name, found) for name, text in texts.items() if (found := compiles.search(text))]
    sites = sites if any(files.ending(*KERNEL_SUFFIXES)) else []
    for name, found in sites[:1]:
        yield Finding(Kind.KERNELS, "nvcc", name, line_at(texts[name], found.start()))
    for name, text in texts.items() if sites else ():
        for kind, pattern in (
            (Kind.FIXED_FLAG, TARGET_FLAG),
            (Kind.FIXED_FLAG, _MADE_FLAG),
            (Kind.TOOLKIT_PATH, TOOLKIT_PATH),
        ):
            yield from (Finding(kind, m[0], name, line_at(text, m.start())) for m in pattern.finditer(text))


def _limited_api(files: Files, scripts: Sequence[Module]) -> Iterator[Finding]:
    """Finds whether the project uses the limited API: its wheel is tagged so, and every extension opts in."""
    calls = [call for module in scripts for name, call in module.calls() if name.endswith("Extension")]
    extensions = [call for call in calls if call.args or any(k.arg == "sources" for k in call.keywords)]
    for call in extensions:
        if not any(k.arg == "py_limited_api" and text_of(k.value) == "True" for k in call.keywords):
            return
    for name in map(files.in_project, ("setup.py", "setup.cfg", "pyproject.toml", "Cargo.toml")):
        text = files.text(name)
        if (found := _ABI3_TAG.search(text)) and (extensions or name.endswith(".toml")):
            yield Finding(
                Kind.LIMITED_API, f"3.{found[found.lastindex or 0]}", name, line_at(text, found.end())
            )
