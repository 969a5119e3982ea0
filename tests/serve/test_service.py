"""Publishing, and a real server on loopback."""

import asyncio
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import pytest
from fastapi import FastAPI
from helpers import COMMAND, ROOT, cli, read_csv, seasonal_log, write_csv, write_dated

import graphcf
from graphcf import UserError
from graphcf.serve.batching import Batches
from graphcf.serve.live import Warm

KINDS = "lightgcn", "ease", "chebycf", "blend"


@pytest.fixture(scope="module")
def runs(shop, tmp_path_factory):
    folder, quick = tmp_path_factory.mktemp("runs"), {"trainer.max_epochs": 2, "refit": False}
    for kind in KINDS:
        graphcf.fit(shop, kind, out=folder / kind, settings=quick | {"data.steps_per_epoch": 4})
    return {kind: folder / kind for kind in KINDS} | {"old": ROOT / "tests/stored/format-1/blend"}


class Server:
    def __init__(self, folder, port, pid):
        self.folder, self.port, self.pid = folder, port, pid

    def ask(self, path, body=None, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as link:
            text = json.dumps(body) if isinstance(body, dict | list) else body
            link.request("GET" if body is None else "POST", path, text, headers)
            response = link.getresponse()
            return response.status, json.loads(response.read())

    def publish(self, run):
        graphcf.publish(run, self.folder, force=True)
        version = graphcf.load(self.folder).saved.version
        self.wait_until(lambda health: health["version"] == version)

    def wait_until(self, holds):
        deadline = time.monotonic() + 60
        while not holds(self.ask("/health")[1]):
            assert time.monotonic() < deadline
            time.sleep(0.02)


@contextmanager
def serving(folder, program=COMMAND, **env):
    command = [*program, "serve", str(folder), "--port", "0"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | env
    ) as child:
        try:
            port = re.search(r"127\.0\.0\.1:(\d+)", child.stderr.readline())[1]
            yield Server(folder, int(port), child.pid)
        finally:
            child.terminate()


@pytest.fixture(scope="module")
def server(runs, tmp_path_factory):
    graphcf.publish(runs["ease"], folder := tmp_path_factory.mktemp("live"))
    with serving(folder) as running:
        yield running


@pytest.mark.parametrize("kind", [*KINDS, "old"])
def test_lists_equal_the_command_lines(server, runs, kind):
    server.publish(runs[kind])
    write_csv("new.csv", [("new", "i1"), ("new", "i5")])
    write_csv("some.csv", [("u1", f"i{n}") for n in range(9)])
    Path("block.txt").write_text("i9\n")
    some = [f"i{n}" for n in range(9)]
    for path, body, command in [
        ("/recommend?user=u1&k=3", None, "recommend --user u1 --k 3"),
        ("/recommend?user=who", None, "recommend --user who"),
        ("/similar?item=i1", None, "similar i1"),
        ("/recommend", {"user": "u1", "candidates": some}, "recommend --candidates some.csv"),
        (
            "/recommend",
            {"basket": ["i1", "i5"], "block": ["i9"], "explain": True},
            "recommend --user new --basket new.csv --block block.txt --explain",
        ),
    ]:
        name, *rest = command.split()
        cli(name, server.folder, *rest, "--out", "out.csv")
        status, answer = server.ask(path, body)
        assert status == 200 and answer["items"]
        for got, row in zip(answer["items"], read_csv("out.csv"), strict=True):
            assert (got["item"], got["rank"]) == (row["item"], int(row["rank"]))
            assert got["score"] == pytest.approx(float(row["score"]))
            assert (got["source"], got.get("because")) == (
                row.get("source", "model"),
                row.get("because"),
            )
    maps = Path(f"/proc/{server.pid}/maps")
    assert not maps.exists() or "libtorch" not in maps.read_text()


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/similar", None, 422, "item: Field required"),
        ("/recommend?user=u1&k=0", None, 422, "k: Input should be greater"),
        ("/recommend?user=u1&k=1001", None, 422, "less than or equal to 1000"),
        ("/recommend?user=4.00638E%2B12", None, 400, "lost digits"),
        ("/similar?item=nothing", None, 404, "not trained on an item 'nothing'"),
        ("/recommend", "{", 422, "Invalid JSON"),
        ("/recommend", '{"user": "\\ud800"}', 422, "Invalid JSON"),
        ("/recommend", [], 422, "body: Input should be an object"),
        ("/recommend?usr=u1", None, 422, "usr: Extra inputs"),
        ("/recommend", {"user": "u1", "blok": []}, 422, "blok: Extra inputs"),
        ("/recommend", {"basket": [None]}, 422, "basket: Input should be"),
        ("/recommend", {"basket": [1] * 50_001}, 422, "at most 50000 items"),
        ("/recommend", {"user": "u1", "allow": []}, 400, "No allowed item"),
    ],
    ids=range(13),
)
def test_a_bad_request_is_told_its_cause(server, path, body, status, cause):
    got, answer = server.ask(path, body)
    assert got == status and cause in answer["detail"]


@pytest.mark.parametrize("is_quick", [False, True])
def test_requests_that_share_a_call_get_their_own_lists_and_errors(runs, is_quick):
    model = graphcf.load(runs["blend"])
    asks = [("u1", 3), ("u2", 3), (" u1", 3), ("17850.0", 3), ("u2", 5)]
    wanted = [model.recommend([user], k).select(["user", "item"]).to_pylist() for user, k in asks]

    async def together():
        batches, warm = Batches(), Warm(model, is_quick)
        pending = (batches.rows(warm, *each) for each in [("4.00638E+12", 3), *asks])
        return await asyncio.gather(*pending, return_exceptions=True)

    with mock.patch.object(model, "recommend", wraps=model.recommend) as calls:
        error, *lists = asyncio.run(together())
    assert isinstance(error, UserError) and calls.call_count == 2
    assert [[{n: row[n] for n in ("user", "item")} for row in each] for each in lists] == wanted


def test_a_large_body_is_refused_before_it_is_sent(server):
    assert server.ask("/recommend", "", **{"Content-Length": "3000000"})[0] == 413


def test_no_text_is_a_path(server):
    (file := Path("allow.txt").absolute()).write_text("i1\n")
    assert server.ask("/recommend", {"user": "u1", "allow": str(file)})[0] == 422
    assert server.ask("/recommend", {"user": "u1", "allow": [str(file)]})[0] == 400
    assert server.ask("/recommend", {"basket": [str(file)]})[1]["items"][0]["source"] == "popular"


def test_only_a_local_name_or_the_token_opens_the_lists(server, monkeypatch):
    assert server.ask("/recommend?user=u1", Host="shop.example")[0] == 403
    monkeypatch.delenv("GRAPHCF_TOKEN", raising=False)
    with pytest.raises(SystemExit, match="needs a token"):
        cli("serve", server.folder, "--host", "0.0.0.0")
    with serving(server.folder, GRAPHCF_TOKEN="secret") as guarded:
        for path in ("/recommend?user=u1", "/similar?item=i1"):
            tries = ("", "Bearer", "Bearer wr\xf6ng", "Basic secret", "Bearer secret")
            assert [guarded.ask(path, Authorization=each)[0] for each in tries] == [401] * 4 + [200]
        assert guarded.ask("/health")[0] == 200


def test_publishes_under_load_lose_no_request_and_no_reader(server, runs):
    wanted = [graphcf.load(runs[kind]).recommend("u1")["item"].to_pylist() for kind in KINDS[:2]]
    server.publish(runs["ease"])
    done = threading.Event()

    def keep(asking):
        lists = []
        while not done.is_set():
            lists.append(asking())
        return lists

    def over_http():
        return [row["item"] for row in server.ask("/recommend?user=u1")[1]["items"]]

    def from_disk():
        return graphcf.load(server.folder).recommend("u1")["item"].to_pylist()

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep, each) for each in (over_http, from_disk)]
        try:
            for turn in range(10):
                server.publish(runs[KINDS[turn % 2]])
        finally:
            done.set()
    for client in clients:
        assert {*map(tuple, client.result())} == {*map(tuple, wanted)}


KILLED = """
import os, signal, sys, graphcf
def die(event, arguments):
    if event == sys.argv[1] and sys.argv[2] in str(arguments[0]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die)
graphcf.publish(sys.argv[3], "live")
"""


@pytest.mark.parametrize(
    ("event", "file", "left"),
    [
        ("os.chmod", "version-", "ease"),
        ("os.rename", "manifest.json", "ease"),
        ("os.remove", "live/users.json", "lightgcn"),
    ],
)
def test_a_killed_publish_leaves_a_whole_model(runs, event, file, left):
    graphcf.load(runs["ease"]).save("live")
    assert (
        subprocess.run([sys.executable, "-c", KILLED, event, file, runs["lightgcn"]]).returncode
        == -9
    )
    assert graphcf.load("live").saved.name == left
    cli("publish", runs["blend"], "live")
    assert len(list(Path("live").glob("*version-*"))) == 2


def test_a_damaged_model_or_a_strangers_folder_is_refused(runs):
    graphcf.publish(runs["ease"], "live")
    shutil.copytree(runs["lightgcn"], "damaged")
    Path("damaged/model/scorer.items.npy").write_bytes(b"cut")
    Path("site").mkdir()
    Path("site/manifest.json").write_text('{"name": "a web app"}')
    for run, folder, cause in [
        ("damaged", "live", "damaged"),
        (runs["ease"], "site", "holds other files"),
        (runs["ease"], "damaged", "belongs to a run"),
        (runs["ease"], "damaged/model", "belongs to a run"),
    ]:
        with pytest.raises(UserError, match=cause):
            graphcf.publish(run, folder)
    assert graphcf.load("live").saved.name == "ease" and Path("live").stat().st_mode & 0o077 == 0


def test_a_broken_export_is_refused_unless_forced_and_can_be_taken_back():
    rows = seasonal_log()
    logs = {"whole": rows, "cut": rows[:900], "early": [row for row in rows if row[2] < 190]}
    for name, kept in logs.items():
        graphcf.fit(write_dated(f"{name}.csv", kept), "popularity", out=name)
    graphcf.fit("whole.csv", "popularity", out="undated", settings={"data.time": False})
    cli("publish", "whole", "live")
    with pytest.raises(SystemExit, match="no previous model"):
        cli("publish", "--back", "live")
    for run, cause in [
        ("cut", "30 users against the live one's 150"),
        ("early", "ends on 2024-07-08, before the live one's 2024-07-18"),
        ("undated", "has no dates"),
    ]:
        with pytest.raises(SystemExit, match=f"{cause}.*--force"):
            cli("publish", run, "live")
    for arguments, users in [
        (["cut", "live", "--force"], 30),
        *[(["--back", "live"], n) for n in (150, 30)],
    ]:
        cli("publish", *arguments)
        assert len(graphcf.load("live").saved.user_ids) == users


def test_answers_and_health_say_which_model_is_live(server):
    graphcf.fit(write_dated("log.csv", seasonal_log()), "popularity", out="run")
    os.utime("run/model/manifest.json", (time.time() - 3600,) * 2)
    server.publish("run")
    health = server.ask("/health")[1]
    assert (health["status"], health["last_day"]) == ("ok", "2024-07-18")
    assert 3600 <= health["age_seconds"] < 3700
    for path in ("/recommend?user=u1", "/similar?item=i1"):
        assert (
            server.ask(path)[1]["version"] == health["version"] == graphcf.load("run").saved.version
        )


def test_a_folder_that_is_copied_in_manifest_first_goes_live_once_it_is_whole(server, runs):
    server.publish(runs["ease"])
    graphcf.publish(runs["lightgcn"], "staged")
    shutil.copy("staged/manifest.json", server.folder)
    server.wait_until(lambda health: health["status"] == "stale" and health["error"])
    assert server.ask("/recommend?user=u1")[0] == 200
    shutil.copytree(version := next(Path("staged").glob("version-*")), server.folder / version.name)
    server.wait_until(lambda health: health["status"] == "ok")
    assert server.ask("/health")[1]["version"] == graphcf.load("staged").saved.version


def test_an_anonymous_visitor_gets_best_sellers(server):
    anyone = server.ask("/recommend?k=3")
    assert (
        anyone == server.ask("/recommend?user=stranger&k=3") == server.ask("/recommend", {"k": 3})
    )
    assert [each["source"] for each in anyone[1]["items"]] == ["popular"] * 3


@pytest.mark.parametrize(
    "header", ["X-Forwarded-For", "X-Forwarded-Proto", "Forwarded", "X-Real-IP"]
)
def test_a_proxy_that_hides_its_name_needs_the_token_too(server, header):
    status, answer = server.ask("/recommend?user=u1", **{header: "203.0.113.9"})
    assert status == 403 and "proxy" in answer["detail"]


def test_the_routes_are_described(server):
    paths = server.ask("/openapi.json")[1]["paths"]
    assert [each["name"] for each in paths["/recommend"]["get"]["parameters"]] == [
        "k",
        "where",
        "most_per",
        "user",
        "repeats",
    ]
    assert "basket" in json.dumps(paths["/recommend"]["post"])


IMPATIENT = """
import sys, graphcf.cli, graphcf.serve.server as server
server.REQUEST_SECONDS, server.SHUTDOWN_SECONDS = float(sys.argv[1]), 1
graphcf.cli.main(sys.argv[2:])
"""
HALF_A_POST = b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"


@pytest.mark.parametrize("is_stopped", [False, True])
def test_no_client_can_make_the_server_wait_for_ever(is_stopped, runs):
    with serving(
        runs["ease"], [sys.executable, "-c", IMPATIENT, "600" if is_stopped else "0.5"]
    ) as live:
        links = [socket.create_connection(("127.0.0.1", live.port), timeout=30) for _ in range(3)]
        for link, text in zip(links, (b"", b"GET /hea", HALF_A_POST), strict=True):
            link.sendall(text)
        assert live.ask("/health")[0] == 200
        if is_stopped:
            os.kill(live.pid, signal.SIGTERM)
        for link in links:
            with link:
                assert b" 200 " not in link.makefile("rb").read()  # It is closed.


def test_no_id_reaches_a_trace_or_a_log(runs, monkeypatch, caplog):
    import httpx
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider, export
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    (provider := TracerProvider()).add_span_processor(
        export.SimpleSpanProcessor(spans := InMemorySpanExporter())
    )
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)

    async def ask(app):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            await client.get("http://localhost/recommend?user=who7")
        return " ".join(span.to_json() for span in spans.get_finished_spans())

    assert "who7" not in asyncio.run(ask(graphcf.service(runs["ease"]))) + caplog.text
    assert "who7" in asyncio.run(ask(FastAPI()))  # as it would without our setting
