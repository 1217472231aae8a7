"""Results as text for a terminal."""

import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

import typer

from colike.recommender.requests import (
    Evaluation,
    ExperimentReport,
    Fit,
    Interval,
    Recommendation,
    Recommendations,
    Stats,
)

TITLE_WIDTH = 40


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    # Control characters in users' text would otherwise be commands to the terminal.
    cells = [
        ["".join(c if c.isprintable() else " " for c in cell) for cell in row] for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        if sys.stdout.isatty() and len(line) > (room := shutil.get_terminal_size().columns):
            line = line[: room - 3] + "..."
        typer.secho(line, bold=row is cells[0])


def recommendations(reply: Recommendations) -> None:
    if reply.unknown:
        typer.echo(f"Skipped, as unknown: {', '.join(map(repr, reply.unknown))}")
    if reply.fallback:
        typer.echo(
            f"{reply.strategy} has no history to go on (unknown id?), so these are from {reply.fallback}."
        )
    results(reply.items)


def results(items: list[Recommendation]) -> None:
    if not items:
        typer.echo("Nothing qualifies.")
        return
    rows = (
        [
            each.id,
            _short(each.title),
            f"{each.score:.6g}" if each.score % 1 == 0 else f"{each.score:.3f}",
            _because(each),
        ]
        for each in items
    )
    table(["id", "title", "score", "because"], rows)


def stats(counts: Stats) -> None:
    rows = [
        [name, f"{getattr(counts, name):,}"]
        for name in ("users", "items", "pairs", "likes", "dislikes", "views")
    ]
    table(["", "count"], [*rows, ["likes per item", f"{counts.mean_likes:,.2f}"]])
    if counts.categories:
        typer.echo()
        largest = [[name, f"{items:,}"] for name, items in counts.categories.items()][:20]
        table([f"category ({len(largest)} of {len(counts.categories):,})", "items"], largest)
    for model in counts.models.values():
        typer.echo()
        fit(model)


def fit(model: Fit) -> None:
    when = datetime.fromtimestamp(model.time).strftime("%Y-%m-%d %H:%M")
    typer.echo(
        f"{model.strategy} {model.version}: fitted on {model.pairs:,} pairs in {model.seconds:.1f} s, {when}"
    )
    if weights := ", ".join(
        f"{name} {weight:.0%}" for name, weight in model.weights.items() if weight >= 0.005
    ):
        typer.echo(f"  {weights}")


def evaluation(result: Evaluation) -> None:
    typer.echo(
        f"Held out: {result.held_out}; {result.likes:,} likes of {result.users:,} users. ± is a 95% interval."
    )
    header = ["strategy", *(f"{name}@{result.n}" for name in ("recall", "NDCG", "hit rate"))]
    rows = (
        [
            each.strategy,
            *(f"{i.value:.4f} ±{(i.high - i.low) / 2:.4f}" for i in (each.recall, each.ndcg, each.hit_rate)),
            *(f"{each.coverage:.1%}", f"{each.popularity_bias:.2f}", f"{each.median_ms:.1f} ms"),
        ]
        for each in result.strategies
    )
    table([*header, "coverage", "popularity bias", "median time"], rows)


def experiment(report: ExperimentReport) -> None:
    def lift(i: Interval | None) -> str:
        return f"{100 * i.value:+.1f} ({100 * i.low:+.1f} to {100 * i.high:+.1f})" if i else ""

    rows = (
        [
            *(arm.name, arm.strategy, f"{arm.users:,}"),
            *(
                f"{arm.click_rate:.1%}",
                lift(arm.click_lift),
                f"{arm.purchase_rate:.1%}",
                lift(arm.purchase_lift),
            ),
        ]
        for arm in report.arms
    )
    table(["arm", "strategy", "users", "clicked", "lift in points", "bought", "lift in points"], rows)
    typer.echo(report.verdict)


def _because(result: Recommendation) -> str:
    items = [_short(each.title or each.id) for each in result.because if each.type == "item"]
    return "; ".join(items[:2] + [each.id for each in result.because if each.type != "item"][:2])


def _short(title: str) -> str:
    return title if len(title) <= TITLE_WIDTH else title[: TITLE_WIDTH - 3] + "..."
