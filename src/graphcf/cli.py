"""The `graphcf` command. Each subcommand imports only what it needs, so that it starts quickly."""

import io
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import graphcf
from graphcf import terminal


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    with terminal.session():
        if arguments[:1] == ["train"]:
            from graphcf.experiment import train

            return train.main(arguments[1:])
        options = _parser().parse_args(arguments)
        options.run_command(options)


def _parser() -> ArgumentParser:
    parser = ArgumentParser("graphcf", description="Fast graph collaborative filtering.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("train", help="train and score a model: graphcf train model=ncl data=yelp")

    def command(function: Any, *shared: str) -> ArgumentParser:
        sub = commands.add_parser(
            function.__name__.strip("_"), help=function.__doc__, description=function.__doc__
        )
        sub.set_defaults(run_command=function)
        if "run" in shared:
            sub.add_argument(
                "run", type=Path, metavar="RUN", help="a run folder, or its model folder"
            )
        if "k" in shared:
            sub.add_argument("--k", type=int, default=10, help="items in a list (default 10)")
        if "table" in shared:
            sub.add_argument(
                "--out", type=Path, metavar="FILE", help=".csv or .parquet (default: print)"
            )
            sub.add_argument(
                "--names", type=Path, metavar="FILE", help="a table of item ids and names"
            )
            sub.add_argument("--encoding", help="of the files read (default: the log's)")
        return sub

    sub = command(_recommend, "run", "k", "table")
    sub.add_argument("--user", nargs="+", action="extend", metavar="ID", help="default: everyone")
    sub.add_argument("--history", metavar="FILE", help="new users and purchases to fold in")
    sub.add_argument("--allow", type=Path, metavar="FILE", help="recommend only these items")
    sub.add_argument("--block", type=Path, metavar="FILE", help="never recommend these items")
    sub.add_argument("--include-seen", action="store_true", help="let a user's own items back in")
    command(_similar, "run", "k", "table").add_argument("item", metavar="ITEM")
    command(_export, "run").add_argument("--out", type=Path, metavar="DIR", required=True)
    command(_audit, "run", "table")
    sub = command(_compare)
    sub.add_argument(
        "folders", nargs="+", type=Path, metavar="FOLDER", help="runs, or folders of them"
    )
    sub.add_argument("--baseline", metavar="MODEL", help="the row that others are tested against")
    sub.add_argument("--metric", nargs="+", metavar="NAME", default=["recall@20", "ndcg@20"])
    sub.add_argument(
        "--out", type=Path, metavar="DIR", help="write report.html and the tables here"
    )
    sub = command(_tune)
    sub.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="as for train")
    sub.add_argument(
        "--trials", type=int, default=30, help="in all, earlier ones included (default 30)"
    )
    sub.add_argument("--out", type=Path, metavar="DIR", help="the study's folder")
    return parser


def _recommend(options: Namespace) -> None:
    """Write each user's best unseen items."""
    model = _load(options)
    tables = model.stream(
        options.user,
        options.k,
        history=options.history,
        allow=options.allow,
        block=options.block,
        include_seen=options.include_seen,
    )
    _write(model, tables, options)


def _similar(options: Namespace) -> None:
    """Write the items closest to one item."""
    model = _load(options)
    _write(model, [model.similar(options.item, options.k)], options)


def _export(options: Namespace) -> None:
    """Write user and item vectors for a vector index."""
    graphcf.load(options.run).export(options.out)


def _audit(options: Namespace) -> None:
    """Write a run's interactions, least reliable first."""
    from graphcf.serve.audit import audit

    model = _load(options)
    _write(model, [audit(model.saved)], options, is_private=True)


def _compare(options: Namespace) -> None:
    """Turn runs into a paper's table, with significance tests and figures."""
    from graphcf.reports import compare

    compare(options.folders, options.baseline, options.out, options.metric)


def _tune(options: Namespace) -> None:
    """Search a model's settings on validation data."""
    from graphcf.experiment.tune import tune

    tune(options.settings, options.trials, options.out)


def _load(options: Namespace) -> "graphcf.Recommender":
    model = graphcf.load(options.run)
    if options.encoding:
        model.reading["encoding"] = options.encoding
    return model


def _write(
    model: "graphcf.Recommender",
    tables: Iterable[Any],
    options: Namespace,
    is_private: bool = False,
) -> None:
    from graphcf.serve.tables import with_names, write_tables

    if options.names:
        tables = with_names(tables, model.display_names(options.names))
    write_tables(tables, options.out, is_private)
