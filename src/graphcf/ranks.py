"""The processes that share a job, and this one's place among them."""

import os
from dataclasses import dataclass
from typing import Any, Self

lazy from torch import distributed

from graphcf.errors import UserError


@dataclass(frozen=True)
class Ranks:
    """This process is number `rank` of `count`, of which `local` run on each machine.

    `local` is 0 where a launcher does not say.
    """

    rank: int = 0
    count: int = 1
    local: int = 1

    @classmethod
    def launched(cls) -> Self | None:
        """The ranks that torchrun, srun or graphcf started, if one of them did."""
        env = os.environ
        if "LOCAL_RANK" in env:
            count = int(env.get("WORLD_SIZE", 1))
            local = int(env.get("LOCAL_WORLD_SIZE", 0))
            return cls(int(env.get("RANK", env["LOCAL_RANK"])), count, local)
        if (count := int(env.get("SLURM_STEP_NUM_TASKS", 1))) > 1:
            nodes = int(env.get("SLURM_STEP_NUM_NODES", 1))
            if count % nodes or "," in env.get("SLURM_STEP_TASKS_PER_NODE", ""):
                raise UserError("Each node needs the same number of tasks: use --ntasks-per-node.")
            return cls(int(env["SLURM_PROCID"]), count, count // nodes)
        return None

    @classmethod
    def are_from_srun(cls) -> bool:
        return "LOCAL_RANK" not in os.environ and cls.launched() is not None

    @classmethod
    def planned(cls, trainer: dict[str, Any]) -> Self:
        """The ranks that resolved Trainer arguments ask for."""
        devices = trainer["devices"]
        local = len(devices) if isinstance(devices, list) else devices
        return cls((cls.launched() or cls()).rank, local * trainer["num_nodes"], local)

    @classmethod
    def connected(cls) -> Self:
        """The ranks of torch's process group, or this process alone before there is one."""
        if distributed.is_available() and distributed.is_initialized():
            return cls(distributed.get_rank(), distributed.get_world_size())
        return cls()

    @classmethod
    def is_first(cls) -> bool:
        """Whether this process is the one that writes and prints."""
        return not (cls.launched() or cls()).rank

    def environment(self) -> dict[str, int]:
        """What torchrun would tell this rank, on one machine."""
        sizes = {"WORLD_SIZE": self.count, "LOCAL_WORLD_SIZE": self.local}
        return sizes | {"RANK": self.rank, "LOCAL_RANK": self.rank, "GROUP_RANK": 0}

    def divisible(self, size: int) -> int:
        """The first size from this one on that gives all ranks equal shares."""
        return size + -size % self.count

    def share(self, values: Any) -> Any:
        """This rank's part of the rows of a mean. Too few to share, and each rank has them all."""
        return values[self.rank :: self.count] if len(values) >= self.count else values

    def block(self, size: int) -> slice:
        """This rank's stretch of `size` rows. The ranks' stretches follow each other."""
        return slice(size * self.rank // self.count, size * (self.rank + 1) // self.count)

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, on every rank."""
        values = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value)
        return values
