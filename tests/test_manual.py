"""Every example script, and every snippet of the README and the manual, runs."""

import importlib
import os
import re
import runpy
import shlex
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    # The Spark page shares the cluster of the Spark tests.
    pytest.param(page, marks=[pytest.mark.xdist_group("spark")] if page.stem == "spark" else [])
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if SNIPPET.search(page.read_text(encoding="utf-8"))
]


@pytest.fixture
def prepare(tmp_path, monkeypatch, request):
    """Enter an empty folder. tests/manual/NAME.py may fill it, or start emulators."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def run(name):
            name = name.lower().replace("-", "_")
            if (ROOT / "tests" / "manual" / f"{name}.py").exists():
                importlib.import_module(f"tests.manual.{name}").prepare(stack, request)

        yield run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_snippets_run(page, prepare, cli):
    prepare(page.stem)
    namespace = {"__name__": "__main__"}
    for language, code in SNIPPET.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("bayestrack "):
                result = cli(*shlex.split(os.path.expandvars(line), comments=True)[1:])
                assert result.code == 0, f"{line}\n{result.err}"


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example_runs(script, prepare, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script)])
    prepare(f"example_{script.stem}")
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
