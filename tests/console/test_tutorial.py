import ast
import inspect

from tests.console.terminal import PROMPT, printed
from tests.console.tutorial import blocks


async def run_cell(cell, names):
    """As a notebook does: `await` works anywhere, and the last expression is the cell's value."""
    tree = ast.parse(cell)
    if isinstance(last := tree.body[-1], ast.Expr):
        tree.body[-1] = ast.parse(f"_ = {ast.unparse(last)}").body[0]
    running = eval(compile(tree, "tutorial", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.iscoroutine(running):
        await running
    return names.pop("_", None)


async def test_both_forms_give_what_the_page_shows(site, console, monkeypatch):
    monkeypatch.chdir(site)
    opening, *cells, closing = blocks("python")
    names = {}
    await run_cell(opening, names)
    for transcript, cell in zip(blocks("groovy"), cells, strict=True):
        typed, _, shown = transcript.removeprefix(PROMPT).partition("\n==>")
        assert await console.enter(typed) == printed(await run_cell(cell, names)) == f"==>{shown}"
    await run_cell(closing, names)
