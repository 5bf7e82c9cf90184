"""The commands and their arguments."""

from argparse import ArgumentParser
from pathlib import Path


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="tidemill",
        description="From a bucket of PDFs to measured, released models.",
        epilog="Settings come from $TIDEMILL_CONFIG, or else ./tidemill.toml. "
        "Exit status: 0 done; 1 a build failed or a gate refused; 2 bad settings or usage.",
    )
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, text: str) -> ArgumentParser:
        each = commands.add_parser(name, help=text, description=text)
        each.set_defaults(command=function)
        return each

    init = command("init", "init:init", "start a project: a commented tidemill.toml, and Dagster's files")
    init.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: the working folder")
    init.add_argument("--source", default="pdfs", help="the PDFs: a folder, or s3://bucket/prefix")
    init.add_argument("--preset", choices=["laptop", "production"], default="laptop")

    build = command("build", "build:build", "materialize assets and what they depend on, through Dagster")
    build.add_argument("keys", nargs="*", metavar="KEY", help="an asset or a product; default: all")

    path = command("path", "path:path", "print the folder of an asset's last artifact, or current release")
    path.add_argument("key", metavar="KEY", help="such as qlora_adapter or qlora_adapter_release")

    status = command("status", "status:status", "show what was last built, and what is released")
    status.add_argument("--json", dest="as_json", action="store_true", help="for programs")

    ui = command("ui", "ui:ui", "start the Dagster UI and daemon on this project")
    ui.add_argument("--port", type=int, default=3000)

    return top
