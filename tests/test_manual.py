"""The manual's examples run, what it names exists, and its reference matches the code."""

import re
import runpy
import shlex
import tomllib
from functools import partial
from pathlib import Path

import pytest
from cli.scenes import run

from napari_textureflow import samples

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
BLOCKS = {
    page: re.findall(r"^ *```(\w*)\n(.*?)^ *```$", text, flags=re.M | re.S)
    for page, text in PAGES.items()
}


def run_line(line):
    """Run our own command. What would install, or start these tests again, is only looked up."""
    match shlex.split(line, comments=True):
        case ["textureflow", *arguments]:
            run(shlex.join(arguments))
        case ["pip", "install", target]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            assert re.fullmatch(r"\.\[(\w+)]", target)[1] in project["optional-dependencies"]
        case words:
            (script,) = words
            assert (ROOT / script).is_file()


@pytest.mark.parametrize("page", [page for page, blocks in BLOCKS.items() if blocks])
def test_a_pages_examples_run_in_order_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The smallest study that can be tested.
    monkeypatch.setattr(samples, "write_study", partial(samples.write_study, images=3))
    names = {}
    for language, code in BLOCKS[page]:
        assert language in ("python", "sh", "text")
        if language == "python":
            exec(compile(code, page, "exec"), names)
        elif language == "sh":
            for line in code.splitlines():
                run_line(line)


def test_the_reference_is_current():
    for path, text in runpy.run_path(ROOT / "scripts" / "write_reference.py")["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run scripts/write_reference.py"


def test_the_files_that_pages_and_docstrings_name_exist():
    sources = [path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py")]
    text = "\n".join([*PAGES.values(), *sources])
    named = re.findall(r"\b(?:benchmarks|docs|scripts|tests)/[\w/-]+\.(?:md|py)", text)
    assert named
    assert [name for name in named if not (ROOT / name).is_file()] == []
