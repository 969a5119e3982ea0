"""A model's vectors as files, for a vector index."""

import json
import logging
from pathlib import Path

from graphcf.errors import UserError
from graphcf.output import atomic, write_array, write_text
from graphcf.scoring.store import SavedModel

log = logging.getLogger(__name__)


def export_vectors(saved: SavedModel, folder: Path) -> None:
    if (found := saved.scorer.vectors()) is None:
        raise UserError(
            f"{saved.name} scores from item-to-item weights and has no vectors to export. "
            "Use recommend, or train a model such as lightgcn."
        )
    if found.left_out:
        note = "These vectors leave out the blend's %s, so their lists differ from recommend's."
        log.warning(note, ", ".join(found.left_out))
    for name, vectors, ids in (
        ("users", found.users, saved.user_ids),
        ("items", found.items, saved.item_ids),
    ):
        with atomic(folder / f"{name}.npy") as draft:
            write_array(draft, vectors)
        write_text(folder / f"{name}.json", json.dumps(ids[: len(vectors)]))
