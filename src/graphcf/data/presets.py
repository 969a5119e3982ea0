"""Public data sets, as the papers use them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
lazy from scipy.io import loadmat

from graphcf.data.demo import demo_shop
from graphcf.data.download import Download, data_folder
from graphcf.data.log import Log
from graphcf.data.pairs import TEST, TRAIN, Pairs, incidence
from graphcf.data.read import read_log
from graphcf.errors import UserError


@dataclass(frozen=True)
class Preset:
    """`counts` are the users, items and rows left by the set's own rating threshold and core."""

    folder: str
    downloads: list[Download]
    read: Callable[..., dict[int, Log]]
    counts: tuple[int, int, int] | None
    terms: str
    min_rating: float | None = None
    core: tuple[int, int] = (1, 1)
    core_once: bool = False
    shown_only: bool = False

    def load(self, path: Path | None, **needs: bool) -> Pairs:
        """`path` is another place for the set's folder, or for its only file."""
        names = [name for download in self.downloads for name in download.names]
        if path is None:
            folder = data_folder() / self.folder
            files = [file for each in self.downloads for file in each.files_in(folder, self.terms)]
        elif not names:
            raise UserError("The demo shop is generated. For your own file, add data=file.")
        else:
            files = [path / name for name in names] if path.is_dir() or len(names) > 1 else [path]
        needs["need_rating"] |= self.min_rating is not None
        try:
            pairs = Pairs.from_logs(self.read(*files, **needs))
        except UserError:
            raise
        except Exception as error:
            raise UserError(f"Cannot read {', '.join(map(str, files))}: {error}") from error
        if self.shown_only:
            test = pairs[pairs.parts == TEST]
            pairs = replace(pairs, shown=incidence(test.users, test.items, pairs.history.shape))
        if self.min_rating is not None and pairs.ratings is not None:
            pairs = pairs[pairs.ratings >= self.min_rating]
        pairs = pairs.core(*self.core, once=self.core_once)
        if self.counts and pairs.counts() != self.counts:
            sizes = "{:,} users, {:,} items and {:,} rows"
            raise UserError(
                f"{files[0]} is damaged or another edition: expected {sizes.format(*self.counts)}, "
                f"found {sizes.format(*pairs.counts())}. Replace it, or read it with data=file."
            )
        return pairs


def _table(path: Path, **needs: bool) -> dict[int, Log]:
    return {TRAIN: read_log(path, format="table", **needs)}


def _lists(train: Path, test: Path, **_: bool) -> dict[int, Log]:
    return {TRAIN: read_log(train, format="lists"), TEST: read_log(test, format="lists")}


def _sequences(path: Path, **_: bool) -> dict[int, Log]:
    return {TRAIN: read_log(path, format="lists")}


def _citeulike(path: Path, **_: bool) -> dict[int, Log]:
    # The line number is the user, and the first field only counts the rest.
    rows = [np.array(line.split()[1:], int) for line in path.read_text("ascii").splitlines()]
    users = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    return {TRAIN: Log.from_numbers(users, np.concatenate(rows))}


def _ciao(path: Path, **_: bool) -> dict[int, Log]:
    table = loadmat(path)["rating"].astype(int)
    return {TRAIN: Log.from_numbers(table[:, 0], table[:, 1], ratings=table[:, 3])}


def _coat(train: Path, test: Path, propensities: Path, **_: bool) -> dict[int, Log]:
    learnt, logs = np.loadtxt(propensities, np.float32), {}
    # Test items were shown at random, so all are equally likely.
    for part, path, chances in ((TRAIN, train, learnt), (TEST, test, np.ones_like(learnt))):
        ratings = np.loadtxt(path)
        cells = ratings.nonzero()
        logs[part] = Log.from_numbers(*cells, ratings=ratings[cells], propensities=chances[cells])
    return logs


_GITHUB = "https://raw.githubusercontent.com"
_GROUPLENS = "https://files.grouplens.org/datasets"
_LIGHTGCN = f"{_GITHUB}/kuandeng/LightGCN/b067ec05f16a24e0e1efe63cd82385f0c469af20/Data"
_S3REC = f"{_GITHUB}/aHuiWang/CIKM2020-S3Rec/49a890dcb516c9ed3126564495234ea74d5cd566/data"
_SPLIT_CREDIT = "Cite Wang et al., SIGIR 2019, and He et al., SIGIR 2020, for the split."
_MOVIELENS = "No redistribution. Cite Harper and Konstan, ACM TiiS 2015."


def _lightgcn(
    folder: str, train: str, test: str, counts: tuple[int, int, int], terms: str
) -> Preset:
    downloads = [
        Download(f"{_LIGHTGCN}/{folder}/{name}", checksum, (name,))
        for name, checksum in (("train.txt", train), ("test.txt", test))
    ]
    return Preset(folder, downloads, _lists, counts, f"{terms} {_SPLIT_CREDIT}")


def _amazon(name: str, sha256: str, counts: tuple[int, int, int]) -> Preset:
    download = Download(f"{_S3REC}/{name}.txt", f"sha256:{sha256}", (f"{name}.txt",))
    credit = "From Amazon reviews. Cite McAuley et al., SIGIR 2015, and Zhou et al., CIKM 2020."
    return Preset("amazon-sequences", [download], _sequences, counts, credit)


PRESETS = {
    "demo": Preset("", [], lambda **_: {TRAIN: demo_shop()}, None, "Synthetic."),
    "yelp": _lightgcn(
        "yelp2018",
        "sha256:1e9568725a9e833d0ac3bae01c94cd95367f73b3bb6104fd26b5f65ea5054093",
        "sha256:9cd9b37926cd1447a06625ffa7914527573fb097c10cb0bbdb1d1b8ded3742fe",
        (31_668, 38_048, 1_561_406),
        "Yelp's data set terms apply: no redistribution.",
    ),
    "gowalla": _lightgcn(
        "gowalla",
        "sha256:7244696fdeb23911319cf7b689f2e15a3c4c92549c873a5677b44e3f13cc3e62",
        "sha256:099a2a73924e4b754dc6efd730d764f492321b53c38eb93298850c83acf57be3",
        (29_858, 40_981, 1_027_370),
        "Cite Cho, Myers and Leskovec, KDD 2011.",
    ),
    "amazon_book": _lightgcn(
        "amazon-book",
        "md5:c916ecac04ca72300a016228258b41ed",
        "sha256:6250754994dd953b91b48dccdd77a73f318e0634b4757c2abfcc9d33a54ab0f5",
        (52_643, 91_599, 2_984_108),
        "From Amazon product reviews.",
    ),
    "ml100k": Preset(
        "ml-100k",
        [
            Download(
                f"{_GROUPLENS}/movielens/ml-100k.zip",
                "md5:0e33842e24a9c977be4e0107933c0723",
                ("u.data",),
            )
        ],
        _table,
        (943, 1_682, 100_000),
        _MOVIELENS,
    ),
    "ml1m": Preset(
        "ml-1m",
        [
            Download(
                f"{_GROUPLENS}/movielens/ml-1m.zip",
                "sha256:a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
                ("ratings.dat",),
            )
        ],
        _table,
        (6_039, 3_628, 836_478),
        _MOVIELENS,
        min_rating=3,
    ),
    "citeulike": Preset(
        "citeulike-t",
        [
            Download(
                f"{_GITHUB}/js05212/citeulike-t/4f103c6ea0fe407b23be230837b65517e613c34a/users.dat",
                "sha256:02d5d429b2c0362e0ed79f6ef204666b4092563d21493abf4dfb521e8a7078bf",
                ("users.dat",),
            )
        ],
        _citeulike,
        (5_219, 25_181, 125_580),
        "Cite Wang, Chen and Li, IJCAI 2013.",
        core=(5, 1),
    ),
    "ciao": Preset(
        "ciao",
        [
            Download(
                f"{_GITHUB}/Wang-Shuo/GraphRec_PyTorch/5768c61f66b238dc057c09535b00eec687daac2c"
                "/datasets/Ciao/rating.mat",
                "sha256:aa793568686285a93286ba9e56954fcce347370ad2e58c785760362ab12d2c2c",
                ("rating.mat",),
            )
        ],
        _ciao,
        (7_265, 11_211, 149_141),
        "From Jiliang Tang's trust data sets.",
        core=(5, 5),
        core_once=True,
    ),
    "coat": Preset(
        "coat",
        [
            Download(
                "https://www.cs.cornell.edu/~schnabts/mnar/coat.zip",
                "sha256:6073d0b515ed1f6e830e4fead66dc76ad7991a7553eaa58e228b234a9d19daed",
                ("train.ascii", "test.ascii", "propensities.ascii"),
            )
        ],
        _coat,
        (290, 295, 2_765),
        "Non-commercial use only. Cite Schnabel et al., ICML 2016.",
        min_rating=4,
        shown_only=True,
    ),
    "lastfm": Preset(
        "hetrec2011-lastfm-2k",
        [
            Download(
                f"{_GROUPLENS}/hetrec2011/hetrec2011-lastfm-2k.zip",
                "md5:296d61afe4e8632b173fc2dd3be20ce2",
                ("user_artists.dat",),
            )
        ],
        _table,
        (1_892, 17_632, 92_834),
        "Non-commercial use only. Cite Cantador, Brusilovsky and Kuflik, HetRec 2011.",
    ),
    "beauty": _amazon(
        "Beauty",
        "226cce9c3105299ca0db9615d7d3fb32b3175e90da43100ae352599f0f0107b8",
        (22_363, 12_101, 198_502),
    ),
    "sports": _amazon(
        "Sports_and_Outdoors",
        "2a095e0648872beb9982408958290f5d655db5be2911c3756b5446de9f0b8de2",
        (35_598, 18_357, 296_337),
    ),
    "toys": _amazon(
        "Toys_and_Games",
        "176c680c688d497598c4a89a03b402c0fe78d795e5db335c2e78dd5f2d778a3f",
        (19_412, 11_924, 167_597),
    ),
    "yelp_ncl": Preset(
        "yelp-ncl",
        [
            Download(
                "https://recbole.s3-accelerate.amazonaws.com/ProcessedDatasets/Yelp/yelp.zip",
                None,
                ("yelp.inter",),
            )
        ],
        _table,
        (45_477, 30_708, 1_777_765),
        "Yelp's data set terms apply: no redistribution. As prepared for RecBole.",
        min_rating=3,
        core=(15, 15),
    ),
}
