import hashlib
import os
import shutil
import ssl
import subprocess
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from helpers import ROOT

from graphcf.data.download import Download, data_folder
from graphcf.data.presets import PRESETS
from graphcf.errors import UserError
from graphcf.evaluation.holdout import Holdout
from graphcf.training import DataModule

RATINGS = "1\t10\t5\t100\n1\t11\t4\t101\n2\t10\t3\t102\n"
REAL_DATA = Path(os.environ.get("GRAPHCF_DATA", "no-data")).absolute()


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        return self.send_error(403) if "refused" in self.path else super().do_GET()


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Point ml100k at a file on a loopback server."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ZipFile("set.zip", "w") as archive:
        archive.writestr("ml-100k/u.data", RATINGS)
    Path("u.data").write_text(RATINGS)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def point_at(name, checksum):
        download = Download(f"http://127.0.0.1:{server.server_port}/{name}", checksum, ("u.data",))
        monkeypatch.setitem(
            PRESETS, "ml100k", replace(PRESETS["ml100k"], downloads=[download], counts=(2, 2, 3))
        )

    yield point_at
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", ["set.zip", "u.data"])
def test_a_download_is_checked_credited_and_kept(serve, name, caplog):
    serve(name, "sha256:" + hashlib.sha256(Path(name).read_bytes()).hexdigest())
    assert len(DataModule(preset="ml100k").folds.pairs) == 3 and "Harper and Konstan" in caplog.text
    Path(name).unlink()
    assert len(DataModule(preset="ml100k").folds.pairs) == 3


@pytest.mark.parametrize(
    ("name", "checksum", "cause"),
    [
        ("set.zip", "md5:" + "0" * 32, "checksum"),
        ("gone.zip", None, "404"),
        ("refused.zip", None, "403.*Forbidden"),
        ("cut.zip", None, "damaged"),
    ],
)
def test_a_failed_download_names_address_and_folder_and_leaves_nothing(
    serve, name, checksum, cause
):
    Path("cut.zip").write_bytes(Path("set.zip").read_bytes()[:60])
    serve(name, checksum)
    with pytest.raises(UserError, match=f"(?s)127.0.0.1.*{name}.*{cause}.*u.data in .*ml-100k"):
        _ = DataModule(preset="ml100k").folds.pairs
    assert not list(data_folder().rglob("*.*"))


def test_a_lapsed_certificate_is_named(monkeypatch):
    """The client trusts the certificate, so that its date is all that is wrong."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    Path("index").touch()
    Path("ca.cnf").write_text(
        "[ca]\ndefault_ca=own\n[own]\ndatabase=index\nnew_certs_dir=.\nrand_serial=yes\n"
        "serial=serial\ndefault_md=sha256\ncopy_extensions=copy\n"
        "policy=any\n[any]\ncommonName=supplied\n"
    )
    for command in (
        "req -new -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key -out request"
        " -addext subjectAltName=IP:127.0.0.1",
        "ca -batch -config ca.cnf -selfsign -keyfile key -in request -out cert"
        " -startdate 20200101000000Z -enddate 20200102000000Z",
    ):
        subprocess.run(["openssl", *command.split()], check=True, capture_output=True)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "cert")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        download = Download(f"https://127.0.0.1:{server.server_port}/u.data", None, ("u.data",))
        with pytest.raises(UserError, match="(?s)certificate has expired.*put u.data in there"):
            download.files_in(Path("there"), "")


def test_another_edition_is_refused_with_both_counts():
    Path("u.data").write_text(RATINGS)
    with pytest.raises(UserError, match="expected 943 users.*100,000 rows, found 2 users.*3 rows"):
        _ = DataModule(preset="ml100k", path="u.data").folds.pairs


def test_citeulike_skips_each_lines_count(monkeypatch):
    Path("users.dat").write_text("5 1 2 3 4 6\n1 9\n")
    monkeypatch.setitem(PRESETS, "citeulike", replace(PRESETS["citeulike"], counts=(1, 5, 5)))
    pairs = DataModule(preset="citeulike", path="users.dat").folds.pairs
    assert [pairs.item_ids[item] for item in pairs.items] == ["1", "2", "3", "4", "6"]


def test_coat_ranks_only_the_items_shown(monkeypatch):
    np.savetxt("train.ascii", [[5, 0, 0, 1], [0, 4, 4, 5]])
    np.savetxt("test.ascii", [[0, 5, 2, 0], [0, 0, 0, 0]])
    np.savetxt("propensities.ascii", np.full((2, 4), 0.25))
    monkeypatch.setitem(PRESETS, "coat", replace(PRESETS["coat"], counts=None))
    split = DataModule(preset="coat", path=".").fold
    assert Holdout(split, "test").seen.toarray().tolist() == [[True, False, False, True]]
    assert split.propensities("train").tolist() == [0.25] * 4


def test_every_preset_has_a_config():
    assert {file.stem for file in (ROOT / "conf/data").iterdir()} == {"_settings", "file", *PRESETS}


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "demo"])
def test_real_files_have_the_published_counts(name):
    preset, folder = PRESETS[name], REAL_DATA / PRESETS[name].folder
    if not all((folder / file).exists() for each in preset.downloads for file in each.names):
        pytest.skip("not in GRAPHCF_DATA")
    assert DataModule(preset=name, path=folder).folds.pairs.counts()[:2] == preset.counts[:2]
