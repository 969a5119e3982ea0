"""Imports torch once, then forks a ready Python for each request from `sitecustomize.py`."""

import atexit
import gc
import json
import os
import resource
import runpy
import select
import signal
import socket
import sys
import threading
from fcntl import F_DUPFD, fcntl

import torch.distributed.run
import torch.distributed.tensor  # noqa: F401
from numba.core.registry import cpu_target

import graphcf.experiment.job
import graphcf.experiment.train  # noqa: F401


def take_over(link):
    """Become the process that asked: its descriptors, folder, environment, limits and command."""
    link = socket.socket(fileno=fcntl(link, F_DUPFD, 900))
    _, received, *_ = socket.recv_fds(link, 1, 250)
    asked = json.loads(link.makefile().readline())
    moved = [fcntl(each, F_DUPFD, 900) for each in received]
    for each in received:
        os.close(each)
    return link, asked, moved


def run(link, asked, descriptors):
    for ours, theirs in zip(descriptors, asked["descriptors"], strict=True):
        os.dup2(ours, theirs)
        os.close(ours)
    os.chdir(asked["folder"])
    os.environ.clear()
    os.environ.update(asked["environment"])
    resource.setrlimit(resource.RLIMIT_FSIZE, asked["file_limit"])
    link.sendall(f"{os.getpid()}\n".encode())
    # If the one who asked is killed, so is this.
    threading.Thread(
        target=lambda: link.recv(1) or os.kill(os.getpid(), signal.SIGKILL), daemon=True
    ).start()
    sys.argv, sys.path[0] = asked["arguments"], asked["folder"]
    if sys.argv[0] == "-m":
        runpy.run_module(asked["program"], run_name="__main__", alter_sys=True)
    else:
        exec(asked["program"], {"__name__": "__main__"})


def next_request(listener):
    """Returns only in a fork. The server ends when its standard input closes."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as link:
            if os.fork():
                continue
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            if not (worker := os.fork()):
                return take_over(link)
            link.sendall(f"{os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])}\n".encode())
            os._exit(0)
    os._exit(0)


cpu_target.target_context.refresh()
gc.freeze()
atexit.register(gc.unfreeze)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
listening = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
print("ready", flush=True)
run(*next_request(listening))
