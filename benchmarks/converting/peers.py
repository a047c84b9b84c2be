"""What conda-build and rattler-build themselves render, as sets of statements that can be compared.

Nothing here uses the translator's proof. The statements leave out only what docs/translating.md lists as
spelled otherwise in recipe.yaml.
"""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rattler import MatchSpec

from benchmarks.shared import ORACLE, program

Rendered = list[dict[str, Any]] | dict[str, str]  # the packages, or an error
_FOLDERS = ("PREFIX", "BUILD_PREFIX", "SRC_DIR", "RECIPE_DIR", "SP_DIR", "STDLIB_DIR", "PYTHON", "CPU_COUNT")
_SUPPLIED = re.compile(r"CONDA_\w+|PERL|R|SHLIB_EXT|SUBDIR|TOP_PKG_\w+|[a-z_0-9]+|MACOSX_\w+")
_TEST_TOOLS = re.compile(
    r"(pip|coverage|codecov|flake8|hypothesis|mock|mypy|nose2?|pytest(-\S+)?|tox|twine)\b"
)


def _environment(recipe: Path, platform: str) -> dict[str, str]:
    with_cuda = re.search(r"""compiler\(['"]cuda""", recipe.read_text()) is not None
    return os.environ | {"CF_CUDA_ENABLED": str(with_cuda), "BUILD_PLATFORM": platform}


def ask_conda_build(questions: list[str], cache: Path) -> dict[str, Rendered]:
    """A question is a line of conda_build_meta.py's input. One process answers all that share variables."""
    cache.mkdir(parents=True, exist_ok=True)
    files = {question: cache / hashlib.sha256(question.encode()).hexdigest() for question in questions}
    batches: dict[str, list[str]] = {}
    for question in (question for question, file in files.items() if not file.exists()):
        platform, _, folder = question.split("\t")
        batches.setdefault(json.dumps(_environment(Path(folder) / "meta.yaml", platform)), []).append(
            question
        )
    command = [program("conda-build >=25", "python"), ORACLE.with_name("conda_build_meta.py")]
    for variables, batch in batches.items():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=json.loads(variables), text=True, **pipes) as process:
            for question in batch:
                print(question, file=process.stdin, flush=True)
                files[question].write_text(process.stdout.readline())
    return {question: json.loads(file.read_text()) for question, file in files.items()}


def ask_rattler_build(recipe: Path, platform: str, variants: Path | None) -> Rendered:
    own = recipe.with_name("conda_build_config.yaml")
    files = (
        [variants, *([own] if own.exists() and ".ci_support" not in variants.parts else [])]
        if variants
        else []
    )
    command = [
        program("rattler-build", "rattler-build"),
        "build",
        "--render-only",
        "--ignore-recipe-variants",
    ]
    command += ["--target-platform", platform, "--build-platform", platform, "-r", recipe]
    with tempfile.TemporaryDirectory() as scratch:
        command += [part for file in files for part in ("-m", file)]
        process = subprocess.run(
            command, env=_environment(recipe, platform), capture_output=True, text=True, cwd=scratch
        )
    failure = {"error": process.stderr[process.stderr.find("Error") :]}
    return failure if process.returncode else json.loads(process.stdout or "[]")


def _listed(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item not in (None, "")]


def _spec(text: str, widens: bool = True) -> str:
    text = re.sub(r"([<>~]=? *[^\s,|*]+?)\.?\*", r"\1", " ".join(str(text).split()))
    text += ".*" if widens and re.fullmatch(r"[\w.-]+ [\w.-]+", text) else ""
    return str(MatchSpec(text)).removesuffix(" *")


def _lines(texts: Iterable[str], folder: Path) -> Iterator[str]:
    for line in (line.strip() for text in texts for line in str(text).splitlines()):
        line = re.sub(r"%(\w+)%", r"${\1}", line)
        found = re.fullmatch(r'(?:bash -e|python|call) "\$\{RECIPE_DIR\}[/\\](.+)"', line)
        if found and (folder / found[1]).is_file():
            yield from _lines([_text(folder / found[1])], folder)
        elif line and not line.startswith("#") and not re.match(r'(cp|copy) ".*\.license"$', line):
            yield line


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""


def _statements(name: str, facts: dict[str, Iterable[str]]) -> set[str]:
    found = {f"{name}, {key}: {text}".replace("\\", "/") for key, texts in facts.items() for text in texts}
    return {text for text in found if not re.search(", (host|build): pip$", text)}


def _tests(
    imports: list[str], commands: list[str], requires: list[str], run: list[str]
) -> dict[str, Iterable[str]]:
    rest = []
    for line in commands:
        loads = r"""python -c "import ([\w.]+)"|perl -e "use (\S+);"|(?:\S*R\S*) -e "library\('(\S+)'\)\""""
        if found := re.fullmatch(loads, line):
            imports = [*imports, found[1] or found[2] or found[3]]
        elif not line.startswith("if ${errorlevel} neq 0 exit /b"):
            rest.append(line.replace("${PYTHON}", "python").replace("python -m pip check", "pip check"))
    others = [line for line in rest if line != "pip check"]
    needed = [
        s for s in requires if s not in (*run, "python", "pip") and (others or not _TEST_TOOLS.match(s))
    ]
    return {
        "imports": imports,
        "pip check": ["on"] if "pip check" in rest else [],
        "test": [f"{number}. {line}" for number, line in enumerate(others)],
        "test needs": needed if imports or others else [],
    }


def described_by_conda_build(package: dict[str, Any], folder: Path, platform: str) -> set[str]:
    text = json.dumps(package["meta"])
    prefix = re.escape(package["folders"]["PREFIX"])
    text = re.sub(rf"{prefix}/(bin/python|python\.exe)\b", "${PYTHON}", text)
    text = re.sub(rf"{prefix}/[Ll]ib(/python[\d.]+t?)?/site-packages", "${SP_DIR}", text)
    for name, path in (*package["folders"].items(), ("RECIPE_DIR", str(folder))):
        text = text.replace(path, f"${{{name}}}")
    meta, is_windows = json.loads(text), platform.startswith("win")
    name = meta["package"]["name"].lower()
    build, listed, test, about = (meta.get(key) or {} for key in ("build", "requirements", "test", "about"))
    output = next((o for o in meta.get("outputs") or [] if o["name"].lower() == name), None)
    script = _listed(build.get("script")) or [_text(folder / ("bld.bat" if is_windows else "build.sh"))]
    if meta.get("outputs"):  # of these, only an output's own script is compared
        own = _listed(((output or {}).get("build") or {}).get("script"))
        script = [_text(folder / output["script"])] if output and output.get("script") else own
    runners = {
        "py": "python ",
        "pl": "perl ",
        "r": "Rscript ",
        "bat" if is_windows else "sh": "call " if is_windows else "source ./",
    }
    is_top = not output or "parent_recipe" not in meta["extra"]
    test = (
        test or (output or {}).get("test") or {}
    )  # which conda-build passes over, and the translator says so
    names = _listed(test.get("script")) if output else []
    names = names or [
        f"run_test.{suffix}" for suffix in runners if is_top and (folder / f"run_test.{suffix}").exists()
    ]
    commands = [runners[n.rpartition(".")[2]] + n for n in names if n.rpartition(".")[2] in runners]
    run = list(map(_spec, _listed(listed.get("run"))))
    exports = build.get("run_exports") or []
    files = (output or {}).get("files") or []
    facts = {
        "version": [meta["package"]["version"]],
        "number": [package["number"]],
        "string": [re.sub("1234567", "HASH", text) for text in _listed(build.get("string"))],
        "noarch": [str(kind).replace("True", "generic") for kind in _listed(build.get("noarch") or None)],
        **{key: map(_spec, _listed(listed.get(key))) for key in ("build", "host")},
        "run": run,
        "constraints": (_spec(spec, widens=False) for spec in _listed(listed.get("run_constrained"))),
        "exports": (
            f"{kind.replace('constrains', 'constraints')} {_spec(spec, 'constrain' not in kind)}"
            for kind, specs in (exports if isinstance(exports, dict) else {"weak": exports}).items()
            for spec in _listed(specs)
        ),
        "ignores": (
            str(spec).split()[0]
            for key in ("ignore_run_exports", "ignore_run_exports_from")
            for spec in _listed(build.get(key))
        ),
        "merges": ["yes"] if package["merges"] and listed.get("build") else [],
        "entry points": (text.replace(" ", "") for text in _listed(build.get("entry_points"))),
        "files": (
            f.replace("\\", "/") for f in _listed(files.get("include") if isinstance(files, dict) else files)
        ),
        "source": (
            f"{number} {value}"
            for number, source in enumerate(s for s in _listed(meta.get("source")) if s)
            for key in ("url", "git_url", "git_rev", "sha256", "md5", "folder", "patches")
            for value in _listed(source.get(key))
        ),
        "script": (f"{n}. {line}" for n, line in enumerate(_lines(script, folder))),
        "variables": (
            v
            for v in _lines(_listed(build.get("script_env")), folder)
            if not _SUPPLIED.fullmatch(v.partition("=")[0]) and not meta.get("outputs") and v[-1] != "="
        ),
        "licence files": (
            re.split(r"[/\\]", f.rstrip("/"))[-1]
            for f in _listed(about.get("license_file"))
            if not meta.get("outputs")
        ),
        **_tests(
            _listed(test.get("imports")),
            list(_lines([*commands, *_listed(test.get("commands"))], folder)),
            list(map(_spec, _listed(test.get("requires")))),
            run,
        ),
    }
    return _statements(name, facts)


def _late(texts: list[str], package: dict[str, Any], platform: str) -> list[str]:
    """rattler-build renders a script only when it runs. So it is given the script as a description."""
    texts = [re.sub(rf"\$\{{\{{ ({'|'.join(_FOLDERS)}) \}}\}}", r"${\1}", text) for text in texts]
    if not any("${{" in text for text in texts):
        return texts
    context = package["build_configuration"]["variant"] | package["recipe"].get("context", {})
    context = {
        key: value for key, value in context.items() if key.isidentifier() and key != "target_platform"
    }
    with tempfile.TemporaryDirectory() as scratch:
        document = {
            "context": context,
            "package": {"name": "a", "version": "1"},
            "about": {"description": "\n".join(texts)},
        }
        (recipe := Path(scratch) / "recipe.yaml").write_text(json.dumps(document, ensure_ascii=False))
        rendered = ask_rattler_build(recipe, platform, None)
    return [
        rendered["error"] if isinstance(rendered, dict) else rendered[0]["recipe"]["about"]["description"]
    ]


def _requirement(item: Any, variant: dict[str, Any]) -> str:
    if isinstance(item, str):
        key = item.replace("-", "_")
        return _spec(f"{item} {variant[key]}" if key in variant else item, key in variant)
    (pin,) = item.values()
    if pin.get("exact"):
        return _spec(f"{pin['name']} ==1.2.3.4")
    low, high = pin.get("lower_bound") or "", pin.get("upper_bound") or ""
    low = ".".join("1234"[: low.count("x")]) if "x" in low else low
    high = (
        ".".join([*"123"[: min(high.count("x"), 4) - 1], f"{min(high.count('x'), 4) + 1}.0a0"])
        if "x" in high
        else high
    )
    return _spec(f"{pin['name']} {','.join(filter(None, [low and f'>={low}', high and f'<{high}']))}")


def _content(script: Any) -> list[str]:
    return _listed(script.get("content") if isinstance(script, dict) else script)


def described_by_rattler_build(package: dict[str, Any], folder: Path, platform: str) -> set[str]:
    recipe, variant = package["recipe"], package["build_configuration"]["variant"]
    build, listed, tests = recipe["build"], recipe.get("requirements", {}), recipe.get("tests", [])
    has_outputs = bool(re.search("(?m)^outputs:", _text(folder / "recipe.yaml")))
    script = build.get("script")
    settings = script if isinstance(script, dict) else {}
    default = [] if has_outputs else ["build.bat" if platform.startswith("win") else "build.sh"]
    texts = _listed(settings.get("file")) or _content(script)
    texts = (
        [_text(folder / name) for name in (texts or default)]
        if not texts or (len(texts) == 1 and texts[0] in {path.name for path in folder.iterdir()})
        else _late(texts, package, platform)
    )
    run = [_requirement(item, {}) for item in listed.get("run", [])]
    imports = [
        name
        for test in tests
        for kind, key in (("python", "imports"), ("perl", "uses"), ("r", "libraries"))
        for name in test.get(kind, {}).get(key, [])
    ]
    commands = [
        line
        for test in tests
        for line in _lines(_late(_content(test.get("script")), package, platform), folder)
    ]
    commands += ("pip check" for test in tests if "python" in test and test["python"].get("pip_check", True))
    requires = [
        _requirement(item, {}) for test in tests for item in test.get("requirements", {}).get("run", [])
    ]
    requires += (
        _spec(f"python {v}") for test in tests for v in _listed(test.get("python", {}).get("python_version"))
    )
    digest, files = package["build_configuration"]["hash"], build.get("files", [])
    is_usual_string = (
        build["string"] == f"{digest.get('prefix', '')}h{digest['hash']}_{build.get('number', 0)}"
    )
    sources = recipe.get("source") or next(
        (stage.get("source") for stage in recipe.get("staging_caches", [])), []
    )
    facts = {
        "version": [recipe["package"]["version"]],
        "number": [build.get("number", 0)],
        "string": [] if is_usual_string else [build["string"].replace(digest["hash"], "HASH")],
        "noarch": _listed(build.get("noarch")),
        **{key: [_requirement(item, variant) for item in listed.get(key, [])] for key in ("build", "host")},
        "run": run,
        "constraints": (_requirement(item, {}) for item in listed.get("run_constraints", [])),
        "exports": (
            f"{kind} {_requirement(i, {})}"
            for kind, items in listed.get("run_exports", {}).items()
            for i in items
        ),
        "ignores": (name for names in listed.get("ignore_run_exports", {}).values() for name in names),
        "merges": ["yes"] if build.get("merge_build_and_host_envs") and listed.get("build") else [],
        "entry points": (text.replace(" ", "") for text in build.get("python", {}).get("entry_points", [])),
        "files": _listed(files.get("include") if isinstance(files, dict) else files),
        "source": (
            f"{number} {value.removeprefix('refs/tags/').removeprefix('refs/heads/')}"
            for number, source in enumerate(sources or [])
            for key in ("url", "git", "rev", "tag", "branch", "sha256", "md5", "target_directory", "patches")
            for value in _listed(source.get(key))
        ),
        "script": (f"{n}. {line}" for n, line in enumerate(_lines(texts, folder))),
        "variables": (
            v
            for v in (
                *_lines((f"{k}={v}" for k, v in settings.get("env", {}).items()), folder),
                *settings.get("secrets", []),
            )
            if not _SUPPLIED.fullmatch(v.partition("=")[0]) and not has_outputs
        ),
        "licence files": (
            re.split(r"[/\\]", f.rstrip("/"))[-1].removesuffix(".license")
            for f in _listed(recipe.get("about", {}).get("license_file"))
            if not has_outputs
        ),
        **_tests(imports, commands, requires, run),
    }
    return _statements(recipe["package"]["name"].lower(), facts)
