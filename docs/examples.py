"""Run the manual's examples, and fail if a page shows another output or figure than they give.

The `python` blocks of a page run in order, in a folder that holds the simulated study. A block's output stands in the
`text` block after it, and its figure in the image after that. With --update, those are rewritten.
"""

import argparse
import difflib
import io
import re
import sys
import tempfile
import warnings
import zlib
from contextlib import chdir, redirect_stdout
from pathlib import Path
from runpy import run_path

import matplotlib as mpl
import matplotlib.pyplot as plt
import scanpy as sc
from matplotlib.text import Text
from PIL import Image

ROOT = Path(__file__).parents[1].resolve()
EXAMPLE = re.compile(
    r"^```python\n(?P<code>.*?)^```\n(?:\n```text\n.*?^```\n)?(?P<image>\n!\[[^\]]*\]\((?P<path>[^)]*)\)\n)?",
    re.MULTILINE | re.DOTALL,
)


def output_of(code, variables):
    """Return what a reader would see: what is printed, scanpy's log, and scloco's warnings."""
    shown = io.StringIO()
    sc.settings.logfile = shown
    with redirect_stdout(shown), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", category=UserWarning, module="example")
        warnings.showwarning = lambda message, *_: print(f"UserWarning: {message}")
        exec(compile(code, "example", "exec"), variables)
    return "".join(f"{line.rstrip()}\n" for line in shown.getvalue().splitlines())


def is_figure_current(figure, path, *, update):
    """Pixels differ from one matplotlib to the next, so a figure is known by a checksum of its words."""
    figure.draw_without_rendering()
    words = sorted({text.get_text() for text in figure.findobj(Text) if re.search("[A-Za-z]", text.get_text())})
    checksum = f"{zlib.crc32(repr(words).encode()):x}"
    if update:
        figure.savefig(path, dpi=90, bbox_inches="tight", metadata={"Comment": checksum, "Software": None})
    return path.exists() and Image.open(path).info.get("Comment") == checksum


def stale_parts(page, *, update):
    """Run a page, and list what is out of date in it."""
    sc.settings.verbosity = "warning"
    problems = []
    variables = {"__name__": "example"}

    def refreshed(example):
        output = output_of(example["code"], variables)
        figures = [plt.figure(number) for number in plt.get_fignums()]
        if len(figures) != bool(example["image"]):
            problems.append(f"This draws {len(figures)} figures, which is not what it shows:\n{example['code']}")
        elif figures and not is_figure_current(figures[0], page.parent / example["path"], update=update):
            problems.append(f"{example['path']} is stale.")
        plt.close("all")
        shown = f"\n```text\n{output}```\n" if output else ""
        return f"```python\n{example['code']}```\n{shown}{example['image'] or ''}"

    text = page.read_text("utf-8")
    current = EXAMPLE.sub(refreshed, text)
    if update:
        page.write_text(current, "utf-8")
    elif current != text:
        problems.append("".join(difflib.unified_diff(text.splitlines(True), current.splitlines(True), n=1)))
    return problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="by default the README and all of the manual")
    parser.add_argument("--update", action="store_true")
    options = parser.parse_args()
    pages = [page.resolve() for page in options.pages] or [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    mpl.use("agg")
    problems = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        run_path(str(ROOT / "tutorials/simulated_study.py"), run_name="__main__")
        for page in pages:
            problems += [f"{page.name}: {problem}" for problem in stale_parts(page, update=options.update)]
    if problems:
        sys.exit("\n".join([*problems, "If the new results are right, run: python docs/examples.py --update"]))


if __name__ == "__main__":
    main()
