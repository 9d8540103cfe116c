"""Adapt to MkDocs what is written for a git host, or in numpydoc."""

import re
from pathlib import Path

from mkdocs.structure.files import File


def on_files(files, config):
    """The README is the first page."""
    readme = Path(config.config_file_path).with_name("README.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "index.md", content=readme.replace("](docs/", "](")))
    return files


def on_page_markdown(markdown, **_):
    """The site shows each docstring, so it needs no link to it."""
    return re.sub(r"^.*\[Docstring]\(.*$", "", markdown, flags=re.M)


def on_page_content(html, **_):
    """mkdocstrings leaves the markup of citations as it is."""
    return re.sub(r"\.\. (?=\[\d])|(?<=\[\d])_", "", html).replace(":DOI:", "doi:")
