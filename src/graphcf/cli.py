"""The `graphcf` command. Each subcommand imports only what it needs, so that it starts quickly."""

import io
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import graphcf
from graphcf import terminal
lazy from graphcf.experiment import train
lazy from graphcf.experiment.summary import show_evaluation
lazy from graphcf.output import write_text
lazy from graphcf.serve.audit import audit
lazy from graphcf.serve.offers import rules_from_texts
lazy from graphcf.serve.server import serve
lazy from graphcf.serve.tables import with_names, write_tables


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    with terminal.session():
        if arguments[:1] == ["train"]:
            return train.main(arguments[1:])
        if arguments[:1] == ["-sc"]:  # The shell asks this way, whatever command is being typed.
            return train.complete(arguments)
        options = _parser().parse_args(arguments or ["--help"])
        options.run_command(options)


def _parser() -> ArgumentParser:
    parser = ArgumentParser("graphcf", description="Fast graph collaborative filtering.")
    parser.add_argument("--version", action="version", version=f"graphcf {version('graphcf')}")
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
            sub.add_argument("--k", type=int, default=10, help="the length of a list (%(default)s)")
        if "out" in shared:
            sub.add_argument(
                "--out", type=Path, metavar="FILE", help=".csv or .parquet (default: print)"
            )
        if "names" in shared:
            sub.add_argument(
                "--names", type=Path, metavar="FILE", help="a table of item ids and names"
            )
            sub.add_argument("--encoding", help="of the files read (default: the log's)")
        if "offers" in shared:
            sub.add_argument("--allow", type=Path, metavar="FILE", help="offer only these items")
        if "rules" in shared:
            sub.add_argument("--items", type=Path, metavar="FILE", help="today's catalogue")
            sub.add_argument("--block", type=Path, metavar="FILE", help="never offer these items")
            sub.add_argument(
                "--where", action="append", metavar="COLUMN=VALUE", help="offer only such items"
            )
            sub.add_argument(
                "--most-per", action="append", metavar="COLUMN=N", help="in a list, of each value"
            )
        return sub

    sub = command(_recommend, "run", "k", "out", "names", "offers", "rules")
    sub.add_argument("--user", nargs="+", action="extend", metavar="ID", help="default: everyone")
    sub.add_argument("--history", metavar="FILE", help="new users and events to fold in")
    sub.add_argument("--basket", metavar="FILE", help="what each of these users has in hand now")
    sub.add_argument(
        "--repeats", choices=["never", "mixed", "only"], help="of a user's own items (as trained)"
    )
    sub.add_argument(
        "--candidates", metavar="FILE", help="rank only each user's items in this file"
    )
    sub.add_argument("--include-seen", action="store_true", help="let a user's own items back in")
    sub.add_argument("--explain", action="store_true", help="name the user's item that adds most")
    sub = command(_similar, "run", "k", "out", "names", "offers", "rules")
    sub.add_argument("queries", nargs="*", metavar="ITEM", help="default: every item")
    sub = command(_audience, "run", "k", "out")
    sub.add_argument("item", metavar="ITEM")
    sub.set_defaults(k=100)
    sub = command(_evaluate, "run")
    sub.add_argument("file", nargs="?", metavar="FILE", help="later rows (default: the test part)")
    sub.add_argument("--k", type=int, nargs="+", default=[], help="cutoffs besides 10, 20 and 50")
    sub.add_argument("--out", type=Path, metavar="FILE", help="write all scores as JSON")
    sub.add_argument("--encoding", help="of the file (default: the log's)")
    sub = command(_publish, "rules")
    sub.add_argument("run", type=Path, metavar="RUN", help="with --back: the published folder")
    sub.add_argument("folder", type=Path, metavar="FOLDER", nargs="?")
    sub.add_argument("--force", action="store_true", help="even if it has lost much of the data")
    sub.add_argument("--back", action="store_true", help="put the previous model back")
    sub.add_argument("--clear-rules", action="store_true", help="keep none of the live model's")
    sub = command(_serve)
    sub.add_argument("folder", type=Path, metavar="FOLDER", help="a published model, or a run")
    sub.add_argument("--host", default="127.0.0.1", help="any other needs GRAPHCF_TOKEN")
    sub.add_argument("--port", type=int, default=8000)
    sub = command(_export, "run")
    sub.add_argument("--split", action="store_true", help="the run's parts, in place of vectors")
    sub.add_argument("--out", type=Path, metavar="DIR", required=True)
    command(_audit, "run", "out", "names")
    sub = command(_compare)
    sub.add_argument(
        "folders", nargs="+", type=Path, metavar="FOLDER", help="runs, or folders of them"
    )
    sub.add_argument("--baseline", metavar="MODEL", help="the row that others are tested against")
    sub.add_argument("--ours", metavar="MODEL", help="test this row against the best other")
    sub.add_argument(
        "--rename",
        nargs=2,
        action="append",
        default=[],
        metavar=("ROW", "NAME"),
        help="a row's name",
    )
    sub.add_argument("--test", choices=["seeds", "users"], help="what the t-tests pair")
    sub.add_argument("--metric", nargs="+", metavar="NAME", default=["recall@20", "ndcg@20"])
    sub.add_argument(
        "--out", type=Path, metavar="DIR", help="write report.html and the tables here"
    )
    sub = command(_tune)
    sub.add_argument(
        "settings", nargs="*", metavar="KEY=VALUE", help="as for train; model=a,b data=c,d"
    )
    sub.add_argument(
        "--trials", type=int, default=30, help="for each model, earlier ones included (30)"
    )
    sub.add_argument("--seeds", type=int, help="train each best so often, and write the report")
    sub.add_argument("--out", type=Path, metavar="DIR", help="for the studies, runs and report")
    return parser


def _recommend(options: Namespace) -> None:
    """Write each user's best unseen items."""
    model = _load(options)
    tables = model.stream(
        options.user,
        options.k,
        history=options.history,
        basket=options.basket,
        repeats=options.repeats,
        allow=options.allow,
        **_rules(options),
        candidates=options.candidates,
        include_seen=options.include_seen,
        explain=options.explain,
    )
    _write(model, tables, options)


def _similar(options: Namespace) -> None:
    """Write the items closest to some items, or to each."""
    model = _load(options)
    items = options.queries[0] if len(options.queries) == 1 else options.queries
    table = model.similar(items or None, options.k, allow=options.allow, **_rules(options))
    _write(model, [table], options)


def _audience(options: Namespace) -> None:
    """Write the users who are likeliest to choose an item."""
    write_tables([graphcf.load(options.run).audience(options.item, options.k)], options.out)


def _evaluate(options: Namespace) -> None:
    """Score a saved model on later rows, or on its own test part."""
    if options.file is None:
        scores = graphcf.evaluate(options.run, ks=options.k)
    else:
        scores = _load(options).evaluate(options.file, options.k)
    if options.out:
        write_text(options.out, json.dumps(scores, indent=2))
    show_evaluation(scores, options.k)


def _publish(options: Namespace) -> None:
    """Replace a folder's model with a run's, in one step."""
    given = _rules(options)
    if options.clear_rules:
        given |= {
            name: given[name] or none
            for name, none in (("block", []), ("where", {}), ("most_per", {}))
        }
    rules = graphcf.publish(
        options.run, options.folder, force=options.force, back=options.back, **given
    )
    model = "The previous model" if options.back else f"The model of {options.run}"
    print(f"{model} is live in {options.folder or options.run}.")
    if text := str(rules):
        print(f"Its rules: {text}.")


def _serve(options: Namespace) -> None:
    """Answer requests for lists over HTTP."""
    serve(options.folder, options.host, options.port)


def _export(options: Namespace) -> None:
    """Write user and item vectors for a vector index, or the run's exact split."""
    if options.split:
        graphcf.export_split(options.run, options.out)
    else:
        graphcf.load(options.run).export(options.out)


def _audit(options: Namespace) -> None:
    """Write a run's interactions, least reliable first."""
    model = _load(options)
    _write(model, [audit(model.saved)], options, is_private=True)


def _compare(options: Namespace) -> None:
    """Turn runs into a paper's table, with significance tests and figures."""
    more = {"ours": options.ours, "rename": dict(options.rename), "test": options.test}
    graphcf.compare(options.folders, options.baseline, options.out, options.metric, **more)


def _tune(options: Namespace) -> None:
    """Search models' settings on validation data, and compare their bests over seeds."""
    graphcf.tune(options.settings, options.trials, options.out, options.seeds)


def _rules(options: Namespace) -> dict[str, Any]:
    files = {"items": options.items, "block": options.block}
    return files | rules_from_texts(options.where, options.most_per)


def _load(options: Namespace) -> graphcf.Recommender:
    model = graphcf.load(options.run)
    if options.encoding:
        model.reading["encoding"] = options.encoding
    return model


def _write(
    model: graphcf.Recommender,
    tables: Iterable[Any],
    options: Namespace,
    is_private: bool = False,
) -> None:
    if options.names:
        tables = with_names(tables, model.display_names(options.names))
    write_tables(tables, options.out, is_private)
