"""Each trained model's default step on generated graphs: `scale.py [MULTIPLE_OF_YELP ...]`.

A cell is the median of five steps in milliseconds, after three that warm up.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import graphcf.experiment  # noqa: F401  (its process settings must come before torch)

# isort: split
from graphs import write_graph
from measuring import StepClock
from pytorch_lightning import Callback

from graphcf.experiment.build import build, recipe
from graphcf.experiment.config import compose
from graphcf.training import DataModule
from graphcf.training.curves import Curves

TRAINED = "bpr_mf lightgcn navip buir_id buir ncl rgcf sgl simgcl xsimgcl directau softmax"


class Steps(Callback):
    def __init__(self):
        self.clock = StepClock(1)

    def on_train_batch_start(self, *_):
        if self.clock.tick():
            raise TimeoutError


def step_seconds(name, data, folder):
    """A step takes as long from a random start, which saves the SVD."""
    settings = [f"model={name}", "model.encoder.start=random", "trainer.enable_progress_bar=false"]
    config, steps = compose(settings + ["model.warm_up_epochs=0"] * (name == "ncl"))[0], Steps()
    with suppress(TimeoutError):
        model = build(config["model"], "model")
        recipe(config).fit(model, data, folder / "none", Curves(), callbacks=[steps])
    return steps.clock.seconds


if __name__ == "__main__":
    multiples, columns = [float(each) for each in sys.argv[1:]] or [1, 10], []
    for multiple in multiples:
        with tempfile.TemporaryDirectory() as scratch:
            write_graph(path := Path(scratch, "graph.csv"), multiple)
            data = DataModule(path=path, valid_share=0, test_share=0, steps_per_epoch=20)
            columns.append([step_seconds(name, data, path.parent) for name in TRAINED.split()])
    print("| Model |", *(f"{multiple:g} x Yelp |" for multiple in multiples), "Growth |")
    for name, *seconds in zip(TRAINED.split(), *columns, strict=True):
        cells = (f"{1000 * each:,.0f} |" for each in seconds)
        print(f"| `{name}` |", *cells, f"{seconds[-1] / seconds[0]:.1f} |")
