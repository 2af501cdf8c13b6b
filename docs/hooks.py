"""MkDocs hooks: the site's pages that are no files here, and Markdown as GitHub reads it."""

import ast
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
FROM_ROOT = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "LICENSE": "licence.txt",
}
MODULES = (
    "io",
    "geometry",
    "simulate",
    "report",
    "plot",
    "campaign",
    "metrics",
    "models",
    "training",
)


def _moved_into_docs(text: str) -> str:
    for name, page in FROM_ROOT.items():
        text = text.replace(f"]({name}", f"]({page}")
    return text.replace("](docs/", "](")


def _public_names() -> str:
    """An entry for each name of `acjax`. They load lazily, so only the stub says where they are."""
    stub = ast.parse((ROOT / "acjax/__init__.pyi").read_text("utf-8"))
    imports = [line for line in stub.body if isinstance(line, ast.ImportFrom) and line.module]
    homes = {alias.name: line.module for line in imports for alias in line.names}
    return "".join(
        f"::: acjax.{homes[name]}.{name}\n"
        f"    options: {{heading: acjax.{name}, toc_label: {name}}}\n\n"
        for name in sorted(homes, key=str.lower)
    )


def on_files(files: Files, config: Any) -> Files:
    """Adds the pages from the root of the repository, and the API reference."""
    pages = {
        page: _moved_into_docs((ROOT / name).read_text("utf-8")) for name, page in FROM_ROOT.items()
    }
    pages["reference/acjax.md"] = f"# acjax\n\n{_public_names()}"
    for name in MODULES:
        pages[f"reference/{name}.md"] = f"::: acjax.{name}\n    options: {{heading_level: 1}}\n"
    for page, text in pages.items():
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """GitHub takes a file's name after a block's language, and needs `\\|` in a table's code."""
    markdown = re.sub(r"^```(\w+) (\S+)$", r'```\1 title="\2"', markdown, flags=re.MULTILINE)
    # The site holds no source code, so a link to it becomes the file's name.
    markdown = re.sub(r"\[([^]]+)\]\(\.\./([^)]+\.py)\)", r"\1 (`\2`)", markdown)
    markdown = markdown.replace("](../CONTRIBUTING.md", "](contributing.md")
    return re.sub(r"`[^`\n]+`", lambda code: code[0].replace(r"\|", "|"), markdown)
