"""Takes GPU projects from the index through `render` and `build --fix`: unseen_projects.py WORK [NAME]...

The projects are those of unseen_projects.txt, in the two recipe formats by turns. One with a CUDA job is
first mended by rehearsals, and really built unless the rehearsal expects that to take more than 20 minutes.
WORK keeps each result, so a run that was stopped goes on.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.shared import TOOL
from feedstock_tool.cuda.toolkits import TOOLKIT_KEY

PYTHON = ["--python", "3.13"]
CUDA = ["--cuda", "12.9", "--capabilities", "9.0"]
LONGEST_BUILD = 20 * 60
WORK = Path(sys.argv[1]).absolute()


def tool(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    with (folder / "progress.log").open("a", encoding="utf-8") as log:
        return subprocess.run([*TOOL, *arguments], cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True)


def jobs(folder: Path, *arguments: str) -> list[dict]:
    return json.loads(tool(folder, *arguments, *PYTHON, "--output-format", "json").stdout or "[]")


def converted(name: str, format: str, folder: Path) -> dict:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "feedstock-tool.toml").write_text('maintainers = ["example"]\n', encoding="utf-8")
    rendered = tool(folder, "render", f"pypi:{name}", "--recipe-format", format, *PYTHON, *CUDA)
    (folder / "render.log").write_text(rendered.stdout, encoding="utf-8")
    if not (folder / "feedstocks").exists():
        return {"status": "not rendered", "runs": []}
    has_cuda = any(job["variant"].get(TOOLKIT_KEY) == "12.9" for job in jobs(folder, "matrix"))
    build = ["build", "--timeout", "45m", *(CUDA if has_cuda else [])]
    runs = [jobs(folder, *build, "--fix", *(["--rehearse"] if has_cuda or rendered.returncode else []))]
    last = runs[0][-1] if runs[0] else {"status": "refused"}
    if last["status"] == "rehearsed" and (last["estimate"] or {}).get("seconds", 0) <= LONGEST_BUILD:
        # `--fix` would begin with the same rehearsal, so it is needed only if the real build fails.
        runs.append(jobs(folder, *build))
        if not runs[-1] or runs[-1][-1]["status"] != "built":
            runs.append(jobs(folder, *build, "--fix"))
    return {"status": runs[-1][-1]["status"] if runs[-1] else "refused", "runs": runs}


def report(name: str, result: dict) -> None:
    print(f"{result['status']:12} {name}")
    for run in result["runs"]:
        for feedstock, edits in {job["feedstock"]: job["edits"] for job in run}.items():
            for edit in edits:
                print(f"    {feedstock}: {edit['edit']}")
    for job in result["runs"][-1] if result["runs"] else ():
        for line in [*job["warnings"], *job["problem"].splitlines()[:8]]:
            print(f"    {job['feedstock']}! {line}")
    sys.stdout.flush()


if __name__ == "__main__":
    lines = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    listed = [line for line in lines if line and not line.startswith("#")]
    names = [line.split()[0] for line in listed]
    for name in sys.argv[2:] or [line for line in listed if "#" not in line][:30]:
        if not (stored := WORK / f"{name}.json").exists():
            result = converted(name, ("v0", "v1")[names.index(name) % 2], WORK / name)
            stored.write_text(json.dumps(result), encoding="utf-8")
        report(name, json.loads(stored.read_bytes()))
