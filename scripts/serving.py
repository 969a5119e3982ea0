"""Load `graphcf serve` over loopback: `serving.py RUN [--clients 8] [--publishes 10]`.

The clients share the machine with the server. Each asks for random users' lists, one at a time.
"""

import argparse
import asyncio
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from urllib.parse import quote

import graphcf

COMMAND = [sys.executable, "-m", "graphcf"]


def request(user, fields):
    """A GET, or a POST if there are more fields than the user."""
    rest = "HTTP/1.1\r\nHost: localhost\r\n"
    if not fields:
        return f"GET /recommend?user={quote(user)} {rest}\r\n"
    body = json.dumps({"user": user} | fields)
    return f"POST /recommend {rest}Content-Length: {len(body)}\r\n\r\n{body}"


async def client(port, users, is_over, fields):
    """Each request's seconds. One that fails ends the script."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    seconds = []
    while not is_over():
        start = time.perf_counter()
        writer.write(request(random.choice(users), fields).encode())
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        assert head.startswith(b"HTTP/1.1 200") and body.count(b'"item"') == 10, head + body
        seconds.append(time.perf_counter() - start)
    writer.close()
    return seconds


async def load(port, users, clients, is_over, fields=None):
    start = time.perf_counter()
    each = await asyncio.gather(*(client(port, users, is_over, fields) for _ in range(clients)))
    seconds = sorted(value for values in each for value in values)
    rate = len(seconds) / (time.perf_counter() - start)
    return rate, 1000 * statistics.median(seconds), 1000 * seconds[int(0.99 * len(seconds))]


def after(seconds):
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() > end


def measured(port, users, clients, fields=None):
    """Requests a second, and the median and p99 in milliseconds, as medians of three rounds."""
    rounds = [asyncio.run(load(port, users, clients, after(2), fields)) for _ in range(3)]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


@contextmanager
def served(folder):
    """The port of a service for this model."""
    command = [*COMMAND, "serve", folder, "--port", "0"]
    server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        yield int(server.stderr.readline().rpartition(":")[2])
    finally:
        server.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--publishes", type=int, default=10)
    options = parser.parse_args()
    users = graphcf.load(options.run).saved.user_ids
    line = "{:,.0f} a second, median {:.1f} ms, p99 {:.1f} ms"
    with tempfile.TemporaryDirectory() as folder:
        graphcf.publish(options.run, folder)
        with served(folder) as port:
            for clients in (1, options.clients):
                print(f"{clients} at a time:", line.format(*measured(port, users, clients)))
            if options.publishes:
                program = "import graphcf, sys, time\nfor _ in range(int(sys.argv[1])):\n"
                program += "    graphcf.publish(*sys.argv[2:]); time.sleep(0.7)"
                words = [sys.executable, "-c", program, str(options.publishes), options.run, folder]
                publisher = subprocess.Popen(words)
                during = asyncio.run(
                    load(port, users, options.clients, lambda: publisher.poll() is not None)
                )
                assert publisher.returncode == 0
                print(f"During {options.publishes} publishes, none lost:", line.format(*during))


if __name__ == "__main__":
    main()
