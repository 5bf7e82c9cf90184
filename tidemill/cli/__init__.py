"""The `tidemill` command. Each command's module is imported only when it runs."""

import io
import os
import pkgutil
import sys
from collections.abc import Sequence

from tidemill.cli.arguments import parser
from tidemill.core.errors import TidemillError
from tidemill.core.processes.cores import limit_threads
from tidemill.core.redaction import redact


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0 done, 1 a build failed or a gate refused, 2 bad settings or usage.

    An error that the user can mend is shown without a traceback.
    """
    argv = sys.argv[1:] if argv is None else argv
    arguments = vars(parser(argv).parse_args(argv))
    limit_threads()
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(pkgutil.resolve_name(arguments.pop("command"))(**arguments) or 0)
    except TidemillError as error:
        print(redact(str(error)), file=sys.stderr)
        return error.exit_status
    except OSError as error:
        print(redact(f"{error.filename or 'tidemill'}: {error.strerror or error}."), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. The next build resumes from the last checkpoint.", file=sys.stderr)
        return 130
