"""Commands that ask."""

from typing import Annotated, Any

import msgspec
import typer
from typer import Argument, Option

from colike.cli import tables
from colike.cli.shell import Shell, command
from colike.errors import InvalidInput

ItemName = Annotated[str, Argument(metavar="ITEM", help="An id, or else a title.")]
ShowGremlin = Annotated[
    bool, Option("--gremlin", help="Print the traversal, for the Gremlin Console, instead.")
]


@command
async def recommend(
    shell: Shell,
    user: Annotated[str | None, Argument(help="A user's id.")] = None,
    item: Annotated[list[str] | None, Option(help="An item in the basket or on screen.")] = None,
    feature: Annotated[list[str] | None, Option(metavar="KIND=VALUE", help="A stated feature.")] = None,
    gremlin: ShowGremlin = False,
    **options: Any,
) -> None:
    """Recommend for a user, a basket or stated features."""
    features: dict[str, list[str]] = {}
    for kind, value in pairs(feature, "--feature KIND=VALUE"):
        features.setdefault(kind, []).append(value)
    options |= {"items": item, "features": {kind: _typed(values) for kind, values in features.items()}}
    async with shell.open() as rec:
        if gremlin:
            shell.show({"gremlin": await rec.gremlin(user, **options)}, _gremlin)
        else:
            shell.show(await rec.recommend(user, **options), tables.recommendations)


@command
async def similar(shell: Shell, item: ItemName, gremlin: ShowGremlin = False, **options: Any) -> None:
    """List the items most like one."""
    async with shell.open() as rec:
        id = await rec.find_item(item)
        if gremlin:
            shell.show({"gremlin": await rec.gremlin(items=[id], **options)}, _gremlin)
        else:
            shell.show(await rec.similar(id, **options), tables.recommendations)


@command
async def walk(
    shell: Shell, item: ItemName, steps: Annotated[int, Option(help="How many.")] = 5, **options: Any
) -> None:
    """Step from an item to one that tastes like it, again and again."""
    async with shell.open() as rec:
        shell.show(await rec.walk(await rec.find_item(item), steps, **options), tables.results)


@command
async def stats(shell: Shell) -> None:
    """Count the data, and describe the models."""
    async with shell.open() as rec:
        shell.show(await rec.stats(), tables.stats)


@command
async def experiment(shell: Shell) -> None:
    """Report how the arms of the experiment in colike.toml have done."""
    async with shell.open() as rec:
        shell.show(await rec.experiment(), tables.experiment)


def pairs(given: list[str] | None, form: str) -> list[tuple[str, str]]:
    for text in given or ():
        if "=" not in text:
            raise InvalidInput(f"Cannot read {text!r}. Write {form}.")
    return [(key, value) for key, _, value in (text.partition("=") for text in given or ())]


def _typed(values: list[str]) -> Any:
    """One value that JSON reads as a number is a quantity."""
    try:
        return msgspec.json.decode(values[0], type=float) if len(values) == 1 else values
    except msgspec.DecodeError:
        return values


def _gremlin(reply: dict[str, str]) -> None:
    typer.echo(reply["gremlin"])
