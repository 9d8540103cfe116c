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
    """The site shows each whole docstring, in place of a link to its source and its summary."""
    return re.sub(
        r"^### \[(\w+)]\(\.\./\.\./src/(.+)\.py\)\n\n.*$",
        lambda entry: f"### {entry[1]}\n\n::: {entry[2].replace('/', '.')}.{entry[1]}",
        markdown,
        flags=re.M,
    )


def on_page_content(html, **_):
    """mkdocstrings leaves the markup of citations as it is."""
    return re.sub(r"\.\. (?=\[\d])|(?<=\[\d])_", "", html).replace(":DOI:", "doi:")
