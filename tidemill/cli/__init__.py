"""The `tidemill` command. Each command's module is imported only when it runs."""

import io
import pkgutil
import sys
from collections.abc import Callable, Sequence

from tidemill.cli.arguments import parser
from tidemill.errors import TidemillError
from tidemill.redaction import redact


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 1 a build failed or a gate refused, 2 bad settings or usage."""
    arguments = vars(parser().parse_args(argv))
    command = pkgutil.resolve_name(f"tidemill.cli.{arguments.pop('command')}")
    return status_of(lambda: command(**arguments))


def status_of(command: Callable[[], int | None]) -> int:
    """Run it, and show an error that the user can mend without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(command() or 0)
    except TidemillError as error:
        print(redact(str(error)), file=sys.stderr)
        return error.exit_status
    except OSError as error:
        print(redact(f"{error.filename or 'tidemill'}: {error.strerror or error}."), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. The next build resumes from the last checkpoint.", file=sys.stderr)
        return 130
