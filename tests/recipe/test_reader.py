import pytest

from tests.support import jobs_of, read, texts, write

HEAD = "package:\n  name: tern\n  version: 1.10\n"
RUN = HEAD + "requirements:\n  run:\n"


@pytest.fixture
def recipe(here):
    def make(text, variants=None, **files):
        write(
            here / "tern/recipe",
            {"meta.yaml": text, **files, **({"conda_build_config.yaml": variants} if variants else {})},
        )
        return here / "tern"

    return make


@pytest.mark.parametrize(
    ("selector", "holds"),
    [
        ("linux and x86_64", True),
        ("not unix", False),
        ("py>=312 and py<313", True),
        ("linxu", False),
        ("osx, win", True),
        ('target_platform.startswith("linux-")', True),
        ('(cuda_compiler_version or "None") in ("None", "12.9")', True),
        ('os.environ.get("HOME")', False),
    ],
)
def test_selectors(recipe, selector, holds):
    assert texts(jobs_of(recipe(f"{RUN}    - a  # [{selector}]\n"))[0], "run") == ["a"] * holds


def test_only_keys_in_use_multiply(recipe):
    variants = "a:\n - 1\n - 2\nb:\n - x\n - y\nc:\n - 3.10\n - 3.20\nunused:\n - p\n - q\nzip_keys:\n - - a\n   - b\n"
    jobs = jobs_of(recipe(RUN + "    - p{{ a }}{{ b }} {{ c }}\n", variants))
    assert [texts(job, "run") for job in jobs] == [["p1x 3.10"], ["p1x 3.20"], ["p2y 3.10"], ["p2y 3.20"]]
    assert len({job.id for job in jobs}) == 4
    assert jobs[0].outputs[0].version == "1.10"


@pytest.mark.parametrize(
    ("script", "count"), [("echo $key \n", 2), ("echo ${key}", 2), ('echo "$key"', 1), ("echo ${key/./}", 1)]
)
def test_a_script_uses_a_key_only_as_conda_build_sees_it(recipe, script, count):
    assert len(jobs_of(recipe(HEAD, "key:\n - a\n - b\n", **{"build.sh": script}))) == count


def test_a_value_keeps_its_line_through_jinja(recipe):
    text = (
        "{% set names = [\n  'a',\n  'b',\n] -%}\n"
        + RUN
        + "  {%- for n in names %}\n    - {{ n }}\n  {%- endfor %}\n    - gone  # [win]\n    - c  # note\n"
    )
    places = [
        requirement.node.location for requirement in jobs_of(recipe(text))[0].outputs[0].required("run")
    ]
    assert [(place.line, place.column, place.width) for place in places] == [
        (11, 7, 7),
        (11, 7, 7),
        (14, 7, 1),
    ]


def test_outputs_and_their_pins(recipe):
    text = HEAD + (
        "outputs:\n  - name: libtern\n  - name: gone\n    build:\n      skip: true\n  - name: pytern\n    requirements:\n"
        "      run:\n        - {{ pin_subpackage('libtern', max_pin='x.x') }}\n        - {{ pin_subpackage('libtern', exact=True) }}\n"
    )
    library, bindings = jobs_of(recipe(text))[0].outputs
    assert library.name == "libtern"
    assert [r.text for r in bindings.required("run")] == ["libtern >=1.10,<1.11.0a0", "libtern 1.10 0"]


def test_how_a_recipe_was_saved_changes_nothing(recipe):
    saved = b"\xef\xbb\xbf" + (RUN + "    - a  # [linux]").replace("\n", "\r\n").encode()
    assert texts(jobs_of(recipe(saved))[0], "run") == ["a"]


def test_the_process_environment_is_hidden(recipe, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    text = (
        RUN
        + "    - a {{ environ['SECRET'] }}\n    - b {{ SECRET }}\n    - c {{ os.environ.get('SECRET', '1') }}\n"
    )
    assert texts(jobs_of(recipe(text))[0], "run") == ["a ${SECRET}", "b ${SECRET}", "c 1"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a: {{ b", "invalid Jinja"),
        ("{% if true %}", "invalid Jinja"),
        ("a: {{ 1 / 0 }}", "division by zero"),
        ("\ta: b", "invalid YAML"),
        ("a: b: c", "invalid YAML"),
        ("a: \x01", "invalid YAML"),
        ("a: b  # [linux and]", "invalid selector"),
        ("a: b  # [__import__('os').getpid()]", "not allowed"),
        ("a: b  # ['%9999999999s' % 1]", "only numbers"),
        ("a: {{ ''.__class__.__mro__ }}", "unsafe"),
        ("{% include '../../secret' %}", "not in the feedstock"),
        ("a: {{ 9 ** (9 ** 9) }}", "limit"),
        ("a: {{ 'x' * 10 ** 10 }}", "limit"),
        ("a: {{ 'x'.ljust(10 ** 10) }}", "limit"),
        ("a: {{ 'x' | center(10000000000) }}", "limit"),
        ("a: {{ '%9999999999s' % 1 }}", "limit"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "limit"),
        ("{% set a = 'xx' %}" + "{% set a = a ~ a %}" * 50, "limit"),
        ("{% set a = ['x' * 999] %}" + "{% set a = [a, a] %}" * 50, "limit"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "too deeply"),
        ("a: " + "[" * 5000 + "]" * 5000 + " # .", "limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_a_problem_at_its_line(recipe, here, line, message):
    write(here, {"secret": "b: c"})
    (problem,) = read(
        recipe(f"{HEAD}{line}\nabout:\n  summary: {{{{ 1 }}}}\n" if "if true" not in line else HEAD + line)
    ).problems
    assert message in problem.message, problem.message
    assert problem.location.line == 4, problem.message
    assert bool(problem.help), problem.message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("".join(f"    - p{n}\n" for n in range(150)), "2,000 values"),
        ("{% if kind %}" + "{{ a }}" * 26_000 + "{% endif %}", "50,000 words"),
    ],
    ids=["YAML", "Jinja"],
)
def test_variants_that_are_too_large_together_are_refused(recipe, monkeypatch, text, message):
    monkeypatch.setattr("feedstock_tool.recipe.limits.MAX_READ_VALUES", 2000)
    variants = "kind:\n" + "".join(f" - {value}\n" for value in range(20))
    result = read(recipe(RUN + "    - q {{ kind }}\n" + text, variants))
    assert [message in problem.message for problem in result.problems] == [True]
    assert list(result.jobs) == []


def test_too_many_variants_are_refused(recipe):
    variants = "".join(f"k{key}:\n" + "".join(f" - {value}\n" for value in range(10)) for key in range(8))
    (problem,) = read(
        recipe(RUN + "".join(f"    - p {{{{ k{key} }}}}\n" for key in range(8)), variants)
    ).problems
    assert "100,000,000 variants" in problem.message


def test_matrix_orders_and_filters(tool, here):
    recipe = "package:\n  name: {}\n  version: 1\nrequirements:\n  host:\n    - python\n  run:\n    - {}\n"
    variants = "python:\n  - 3.12\n  - 3.13\n"
    write(here, {"a/meta.yaml": recipe.format("a", "b 1.*"), "b/meta.yaml": recipe.format("b", "zlib")})
    write(here, {"a/conda_build_config.yaml": variants, "b/conda_build_config.yaml": variants})
    assert [(job["id"], job["needs"]) for job in tool("matrix", "--output-format", "json").json] == [
        ("b-linux-64-py3.12", []),
        ("b-linux-64-py3.13", []),
        ("a-linux-64-py3.12", ["b-linux-64-py3.12"]),
        ("a-linux-64-py3.13", ["b-linux-64-py3.13"]),
    ]
    (job,) = tool("matrix", "a/meta.yaml", "--python", "3.13", "--output-format", "json").json
    requirements = {"build": [], "host": ["python 3.13.*"], "run": ["b 1.*"]}
    assert job["outputs"] == [{"name": "a", "version": "1", "build_number": 0, "requirements": requirements}]
    write(here, {"b/meta.yaml": recipe.format("b", "a")})
    assert "depend on each other" in tool("matrix").err


@pytest.mark.parametrize(
    "skip",
    [
        "  skip: {{ gpu == 'a' }}",
        "{% if gpu == 'a' %}\n  skip: true\n{% endif %}",
        "  skip: true  # [gpu == 'a']",
    ],
)
def test_one_skipped_variant_does_not_skip_the_next(here, skip):
    recipe = f"package:\n  name: t\n  version: 1\nbuild:\n  string: {{{{ gpu }}}}\n{skip}\n"
    write(here, {"meta.yaml": recipe, "conda_build_config.yaml": "gpu:\n  - a\n  - b\n"})
    assert [job.variant["gpu"] for job in jobs_of(here)] == ["b"]
