"""The commands and their arguments."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def version(text: str) -> int:
    """Parse a release's version, given as "3" or "v3"."""
    return int(text.lower().removeprefix("v"))


def parser(arguments: Sequence[str] = ()) -> ArgumentParser:
    """Return the command line's parser. The products' own commands, slow to import, are added only if need be."""
    top = ArgumentParser(
        prog="tidemill",
        description="From a bucket of documents to measured, released models.",
        epilog="Settings come from $TIDEMILL_CONFIG, or else ./tidemill.toml. "
        "Exit status: 0 done; 1 a build failed or a gate refused; 2 bad settings or usage.",
    )
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, text: str) -> ArgumentParser:
        each = commands.add_parser(name, help=text, description=text)
        each.set_defaults(command=f"tidemill.cli.{function}")
        return each

    init = command("init", "init:init", "start a project: a commented tidemill.toml, and Dagster's files")
    init.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: the working folder")
    init.add_argument("--source", default="pdfs", help="the documents: a folder, or s3://bucket/prefix")
    init.add_argument("--preset", choices=["laptop", "production"], default="laptop")

    build = command("build", "build:build", "materialize assets and what they depend on, through Dagster")
    build.add_argument("keys", nargs="*", metavar="KEY", help="an asset or a product; default: all")

    path = command("path", "path:path", "print the folder of an asset's last artifact, or current release")
    path.add_argument("key", metavar="KEY", help="such as qlora_adapter or qlora_adapter_release")

    status = command("status", "status:status", "show what was last built, and what is released")
    status.add_argument("--json", dest="as_json", action="store_true", help="for programs")

    releases = command("releases", "releases:releases", "list the versions of each product, with their figures")
    releases.add_argument("key", nargs="?", metavar="KEY", help="such as qlora_adapter; default: all")
    releases.add_argument("--json", dest="as_json", action="store_true", help="for programs")

    approve = command("approve", "releases:approve", "release what waits for approval, and lift a rollback's hold")
    approve.add_argument("key", metavar="KEY")

    rollback = command("rollback", "releases:rollback", "make an earlier version current everywhere, and hold releases")
    rollback.add_argument("key", metavar="KEY")
    rollback.add_argument("version", nargs="?", type=version, metavar="VERSION", help="default: the one before")
    rollback.add_argument("-y", "--yes", action="store_true", help="even if it saw a document that has been deleted")

    command("confirm", "releases:confirm", "accept a corpus or a text source that has lost much of a release's text")

    adopt = command("adopt", "adopt:adopt", "carry on in a project that was moved or restored, or has lost a ledger")
    adopt.add_argument("-y", "--yes", action="store_true", help="even if the project that it was copied from exists")

    plan = command("plan", "plan:plan", "show what a build would make and why, where, and in how much memory")
    plan.add_argument("keys", nargs="*", metavar="KEY", help="an asset or a product; default: all")
    plan.add_argument("--json", dest="as_json", action="store_true", help="for programs")

    doctor = command("doctor", "doctor:doctor", "check settings, source, destinations, models, devices, disk and OCR")
    doctor.add_argument(
        "--rehearse", action="store_true", help="then build every product where it is placed, on two-layer models"
    )

    only_in: dict[str, Any] = {"dest": "sources", "action": "append", "default": [], "metavar": "GLOB"}
    only_in["help"] = "search only the documents whose paths match; may be repeated"

    search = command("search", "search:search", "print the passages that best answer a question")
    search.add_argument("question", metavar="QUESTION", help='or "-" to read a question a line from standard input')
    search.add_argument("--top", type=int, default=5, metavar="N", help="how many different pages; default: 5")
    search.add_argument("--source", **only_in)
    search.add_argument("--json", dest="as_json", action="store_true", help="for programs: an object a line")

    ask = command("ask", "ask:ask", "answer a question from the documents, with the places that support the answer")
    ask.add_argument("question", metavar="QUESTION")
    ask.add_argument("--source", **only_in)
    ask.add_argument("--compare", action="store_true", help="show the base model's answer beside it")
    ask.add_argument("--no-retrieval", dest="retrieval", action="store_false", help="ask the adapter alone")
    ask.add_argument("--json", dest="as_json", action="store_true", help="for programs")

    evaluate = command("evaluate", "evaluate:evaluate", "measure search and answers on your questions; release nothing")
    evaluate.add_argument("file", nargs="?", type=Path, metavar="FILE", help="default: answering.questions")
    evaluate.add_argument(
        "--answers", type=int, metavar="N", help="how many to answer; default: answering.measured_answers"
    )
    evaluate.add_argument(
        "--judge", default="", metavar="URL", help="an OpenAI-compatible server that grades the answers"
    )
    evaluate.add_argument("--judge-model", default="", metavar="NAME", help="if that server has several models")
    evaluate.add_argument("--json", dest="as_json", action="store_true", help="for programs")

    serve = command("serve", "serve:serve", "answer over HTTP and in a browser, and follow each release")
    serve.add_argument("--host", default="127.0.0.1", help="any but a loopback address needs $TIDEMILL_API_KEY")
    serve.add_argument("--port", type=int, default=8080, help="default: 8080")

    report = command("report", "report:report", "write one HTML page for whoever decides whether to ship")
    report.add_argument("--output", type=Path, metavar="HTML", help="where to write the page")

    trace = command("trace", "trace:trace", "list the artifacts, releases and copies that a document went into")
    trace.add_argument("file", metavar="FILE", help="its path below the source, a local copy, or its id")
    trace.add_argument("--json", dest="as_json", action="store_true", help="for programs")

    gc = command("gc", "gc:gc", "free what no kept release or recent run needs")
    gc.add_argument("--dry-run", action="store_true", help="only show what would go")
    gc.add_argument("--keep-days", metavar="DAYS", help="in place of gc.keep_days")
    gc.add_argument("--keep-releases", metavar="COUNT", help="in place of gc.keep_releases")
    gc.add_argument(
        "--erase",
        action="append",
        default=[],
        metavar="FILE",
        help="also remove all that saw this deleted document, earlier releases included, however recent",
    )

    command("verify", "verify:verify", "re-hash the store and the releases, and mend or remove what is damaged")

    inspect = command("inspect", "inspect:inspect", "show each page of a document as it is read, with what was removed")
    inspect.add_argument("file", type=Path, metavar="FILE")
    inspect.add_argument("--output", type=Path, metavar="HTML", help="where to write the page")

    ui = command("ui", "ui:ui", "start the Dagster UI and daemon on this project")
    ui.add_argument("--port", type=int, default=3000)

    if not arguments or arguments[0] not in commands.choices:
        from tidemill.engine.registry import PRODUCTS

        for own in (each for product in PRODUCTS.values() for each in product.commands):
            subparser = command(own.name, "product_command:run", own.help)
            subparser.set_defaults(declared=own)
            own.add_arguments(subparser)
    return top
