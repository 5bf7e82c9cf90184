"""A fork server whose children do as their environment says."""

import os
import subprocess
import sys
import time

from tidemill.core.processes.forking import serve_forks

if __name__ == "__main__":
    serve_forks(int(sys.argv[-1]))
    print(os.environ["DOES"], sorted({"colorsys", "wave"} & sys.modules.keys()), os.getppid(), flush=True)
    if os.environ["DOES"] == "hang":
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", "hanging"], start_new_session=True)
        time.sleep(600)
    sys.exit(3)
