"""One LightningModule for each paper."""

from graphcf import preloading  # noqa: F401
from graphcf.models.base import Model, Ranker
from graphcf.models.buir import BUIR
from graphcf.models.directau import DirectAU
from graphcf.models.ials import IALS
from graphcf.models.lightgcn import LightGCN
from graphcf.models.multvae import MultVAE
from graphcf.models.navip import Navip
from graphcf.models.ncl import NCL
from graphcf.models.ngcf import NGCF, NGCFEncoder
from graphcf.models.rgcf import RGCF
from graphcf.models.sgl import SGL
from graphcf.models.simgcl import SimGCL, XSimGCL
from graphcf.models.softmax import SampledSoftmax
from graphcf.models.training_free import EASE, GFCF, ChebyCF, ItemKNN, Popularity, TrainingFree

__all__ = [
    "BUIR",
    "EASE",
    "GFCF",
    "IALS",
    "NCL",
    "NGCF",
    "RGCF",
    "SGL",
    "ChebyCF",
    "DirectAU",
    "ItemKNN",
    "LightGCN",
    "Model",
    "MultVAE",
    "NGCFEncoder",
    "Navip",
    "Popularity",
    "Ranker",
    "SampledSoftmax",
    "SimGCL",
    "TrainingFree",
    "XSimGCL",
]
