"""`python -m tidemill`."""

import sys

from tidemill.cli import main

sys.exit(main())
