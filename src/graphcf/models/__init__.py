"""One LightningModule for each paper."""

from graphcf.models.base import Model, Ranker
from graphcf.models.buir import BUIR
from graphcf.models.directau import DirectAU
from graphcf.models.lightgcn import LightGCN
from graphcf.models.navip import Navip
from graphcf.models.ncl import NCL
from graphcf.models.rgcf import RGCF
from graphcf.models.sgl import SGL
from graphcf.models.simgcl import SimGCL, XSimGCL
from graphcf.models.softmax import SampledSoftmax
from graphcf.models.training_free import EASE, GFCF, ChebyCF, Popularity

__all__ = [
    "BUIR",
    "EASE",
    "GFCF",
    "NCL",
    "RGCF",
    "SGL",
    "ChebyCF",
    "DirectAU",
    "LightGCN",
    "Model",
    "Navip",
    "Popularity",
    "Ranker",
    "SampledSoftmax",
    "SimGCL",
    "XSimGCL",
]
