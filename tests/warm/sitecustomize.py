"""Under the `warm` fixture, each new Python hands its work to `server.py` and stands in for it.

`python -X cold` runs by itself.
"""

import json
import os
import resource
import signal
import socket
import sys
from contextlib import suppress


def hand_over():
    descriptors = []
    for each in range(200):
        with suppress(OSError):
            os.fstat(each)
            descriptors.append(each)
    asked = {
        "program": sys.orig_argv[-len(sys.argv)],
        "arguments": sys.argv,
        "descriptors": descriptors,
        "folder": os.getcwd(),  # noqa: PTH109
        "environment": dict(os.environ),
        "file_limit": resource.getrlimit(resource.RLIMIT_FSIZE),
    }
    link = socket.socket(socket.AF_UNIX)
    link.connect(os.environ["WARM_PYTHON"])
    socket.send_fds(link, [b" "], descriptors)
    link.sendall(f"{json.dumps(asked)}\n".encode())
    answers = link.makefile()
    worker = int(answers.readline())
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda number, _: os.kill(worker, number))
    if (code := int(answers.readline())) < 0:
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


# submitit's controller names files by its own process id, and imports no torch.
is_cold = "cold" in sys._xoptions or "submitit.local._local" in sys.orig_argv
if sys.argv[0] in ("-m", "-c") and not is_cold:
    hand_over()
