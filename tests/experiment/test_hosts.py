"""graphcf as a guest: in the caller's process, and on a machine with limits."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import warnings
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import torch
from helpers import COMMAND, ROOT, cli, plain_trainer, quick, train, write_csv
from hydra.errors import MissingConfigException
from scipy.sparse import eye_array
from threadpoolctl import threadpool_info, threadpool_limits

import graphcf
from graphcf.experiment.arguments import explained
from graphcf.kernels.threads import in_blocks
from graphcf.models import EASE, LightGCN
from graphcf.training import DataModule, memory

QUICK = {"trainer.max_epochs": 3, "data.steps_per_epoch": 4}
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")


def python(program, *arguments, **options):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)


def test_fit_leaves_the_callers_generator_alone(shop):
    before = torch.manual_seed(1).get_state()
    graphcf.fit(shop, settings=QUICK)
    assert torch.equal(torch.get_rng_state(), before) and torch.initial_seed() == 1


def test_fits_in_threads_give_the_serial_results(shop):
    def lists(seed):
        return graphcf.fit(shop, seed=seed, settings=QUICK).recommend()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lists, range(3))) == [lists(seed) for seed in range(3)]


@linux
def test_a_forked_pool_trains_or_fails_at_once(shop):
    program = f"""
import multiprocessing, sys, torch, graphcf
def fit():
    return graphcf.fit(sys.argv[1], settings={QUICK}).result["steps"]
def forked():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(fit)
torch.rand(10**6).exp()
print(forked(), fit(), flush=True)
forked()
"""
    done = python(program, shop, env=os.environ | {"OMP_NUM_THREADS": "2"})
    assert done.stdout.split() == ["12", "12"] and "spawn" in done.stderr.splitlines()[-1]


@linux
@pytest.mark.parametrize("is_full", [False, True])
def test_kernels_run_uncached_where_no_cache_can_be_kept(is_full, shop):
    """A file stands where each cache folder would, since root can write to any folder."""
    run = train(*quick(shop, "ease"))
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "src/graphcf", "graphcf", ignore=ignored)
    program = "import graphcf, sys; print(len(graphcf.load(sys.argv[1]).recommend('u1')))"
    env = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    if is_full:
        program = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (99, 99)); {program}"
    else:
        Path("graphcf/kernels/__pycache__").touch()
        Path("home").touch()
        env |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(Path("home").absolute()))
    done = python(program, run, env=env)
    assert (done.stdout, done.stderr) == ("10\n", "") and not list(Path().rglob("*.nbc"))


def test_a_kernel_is_compiled_anew_after_an_edit_to_a_file_that_it_calls_into():
    shutil.copytree(ROOT / "src/graphcf/kernels", "kernels", ignore=lambda *_: ["__pycache__"])
    Path("kernels/outer.py").write_text(
        "from kernels.compiling import kernel\nfrom kernels.inner import inner\n"
        "@kernel()\ndef outer():\n    return inner()\n"
    )
    for value in (1, 22):
        Path("kernels/inner.py").write_text(f"import numba\ninner = numba.njit(lambda: {value})")
        assert python("from kernels.outer import outer; print(outer())").stdout == f"{value}\n"
    assert list(Path().rglob("*.nbc"))


@pytest.mark.parametrize(
    ("line", "folder", "files"),
    [
        ("0::/job/step", "job", "memory.max memory.current inactive_file"),
        (
            "4:memory:/docker/id",
            "memory",
            "memory.limit_in_bytes memory.usage_in_bytes total_inactive_file",
        ),
    ],
)
def test_a_control_groups_limit_is_seen(line, folder, files, monkeypatch):
    (limit, use, cache), group = files.split(), Path("groups", folder)
    group.mkdir(parents=True)
    for name, text in ((limit, 2 * 10**9), (use, 10**9), ("memory.stat", f"{cache} {5 * 10**8}")):
        (group / name).write_text(f"{text}\n")
    Path("cgroup").write_text(f"3:cpu,cpuacct:/\n{line}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", Path("cgroup"))
    monkeypatch.setattr(memory, "_CGROUPS", Path("groups"))
    with pytest.raises(graphcf.UserError, match=r"5\.\d GB, and has 1\.5 GB under .*cgroup.*gf_cf"):
        graphcf.fit(eye_array(34_000), "ease")


@linux
def test_ulimit_is_seen(warm):
    write_csv("log.csv", ((n, n) for n in range(34_000)))
    program = f"""
import psutil, resource, graphcf.cli, graphcf.experiment.job
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 4 * 10**9,) * 2)
graphcf.cli.main(["train", *{quick("log.csv", "ease")}])
"""
    assert re.fullmatch("Error: .*under ulimit -v.*", python(program).stderr.splitlines()[-1])


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_shortage_that_the_estimate_missed_is_named(library, shop, monkeypatch):
    monkeypatch.setattr(EASE, "scorer", lambda _: sys.modules[library].empty(2**55))
    with pytest.raises(graphcf.UserError, match="ran out of memory"):
        graphcf.fit(shop, "ease")


@linux
@pytest.mark.parametrize("users", [[], ["--user", "u1"]])
def test_a_full_standard_output_is_named(users, shop):
    command = [*COMMAND, "recommend", train(*quick(shop, "popularity")), *users]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr == "Error: Cannot write the output: No space left on device.\n"


def test_lightning_comes_without_what_torchmetrics_would_import():
    program = "import graphcf.experiment.job, sys; print(*sys.modules, sys.get_lazy_imports())"
    *loaded, mode = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "pytorch_lightning" in loaded
    assert not {"matplotlib", "transformers", "scipy.stats"} & {*loaded}
    assert mode == "normal"


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    lines = [*project["dependencies"], *extras["tune"], *extras["serve"], *extras["text"]]
    # torch's CUDA build brings the Triton that it needs.
    declared = {re.match(r"[\w-]+", line)[0] for line in lines} | {"graphcf", "triton"}
    imported = {
        name.partition(".")[0]
        for file in (ROOT / "src").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([node.module] if isinstance(node, ast.ImportFrom) else [node.names[0].name])
    }
    homes = packages_distributions()
    for name in imported - sys.stdlib_module_names:
        assert {home.lower().replace("_", "-") for home in homes.get(name, [name])} & declared, name


def test_a_command_ends_without_a_librarys_remarks():
    done = subprocess.run([*COMMAND, "train", "model=popularity"], capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.splitlines()[-1].endswith(" test")


def test_a_plain_trainer_warns_of_nothing(shop):
    with warnings.catch_warnings(record=True, action="always") as caught:
        plain_trainer(max_epochs=1).fit(LightGCN(), DataModule(path=shop))
    assert [str(each.message) for each in caught] == []


@pytest.mark.parametrize(
    ("package", "module", "extra"),
    [
        ("fastapi", "graphcf.serve.service", "serve"),
        ("uvicorn", "graphcf.serve.server", "serve"),
        ("optuna", "graphcf.experiment.search", "tune"),
    ],
)
def test_a_missing_extra_is_named(package, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, module, raising=False)
    with pytest.raises(graphcf.UserError, match=re.escape(f'pip install "graphcf[{extra}]"')):
        import_module(module)


def test_a_missing_launcher_names_its_extra():
    missing = MissingConfigException("Could not load", "hydra/launcher/joblib")
    with pytest.raises(graphcf.UserError, match=r"graphcf\[launchers\]"), explained():
        raise missing


@pytest.mark.parametrize(("arguments", "shown"), [([], "recommend"), (["--version"], "graphcf 0.")])
def test_the_bare_command_helps_and_tells_its_version(arguments, shown, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli(*arguments)
    assert shown in capsys.readouterr().out


def test_blas_has_one_thread_inside_blocks_and_gets_its_own_back():
    def numpys_threads():
        found = [each for each in threadpool_info() if "numpy" in each["filepath"]]
        return {each["num_threads"] for each in found if each["internal_api"] == "openblas"}

    if not numpys_threads():
        pytest.skip("NumPy has another BLAS here")
    inside = []
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        in_blocks(lambda _: inside.append(numpys_threads()), 4, 2)
        list(pool.map(lambda _: in_blocks(lambda _: None, 4, 2), range(40)))
        assert inside == [{1}, {1}] and numpys_threads() == {2}
