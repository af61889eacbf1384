"""How many trials the cluster has room for, and asking an autoscaler for more."""

import math
import os
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup

from search_spaces.schema import Resources
from study.errors import InputError

_MOST_REQUESTS = 64  # At a time. More follow as these are met.


def live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def trials_that_fit(node: Mapping[str, float], wanted: Resources) -> int:
    def fitting(units: float, each: float) -> int:
        return int(units * math.floor(1 / each + 1e-9) if each < 1 else units // each)

    on_cards = fitting(node.get("GPU", 0), wanted.gpu) if wanted.gpu else sys.maxsize
    return min(int(node.get("CPU", 0) / wanted.cpu + 1e-9), on_cards)


def describe(resources: Mapping[str, float]) -> str:
    return f"cpu: {resources.get('CPU', 0):g}, gpu: {resources.get('GPU', 0):g}"


class Capacity:
    """An autoscaler adds nodes only for pending demand, and a trial that waited in Tune's queue would have been drawn
    before the results that came in the meantime. So placement groups stand in for the trials that there is no room for.
    Unlike `request_resources`, they replace nobody else's request, and end with a killed driver."""

    def __init__(
        self, wanted: Resources, timeout: float, is_local: bool, say: Callable[[str], None]
    ) -> None:
        self._wanted, self._timeout, self.is_local, self._say = wanted, timeout, is_local, say
        self.bundle = {
            name: amount for name, amount in (("CPU", wanted.cpu), ("GPU", wanted.gpu)) if amount
        }
        self.workers: list[dict[str, Any]] = []  # The nodes that a trial fits on.
        self.slots = 0
        self._requests: dict[ray.ObjectRef[Any], PlacementGroup] = {}
        self._empty_since: float | None = None
        self._had_slots = False

    def wait_for_a_worker(self) -> None:
        try:
            self.update()
            while not self.slots:
                self.request(1)
                time.sleep(0.5)
                self.update()
        finally:
            self.request(0)

    def update(self) -> None:
        """Counts the slots anew. Raises an error once there have been none for too long."""
        if self.is_local and self.slots:
            return
        nodes = live_nodes()
        self.workers = [node for node in nodes if trials_that_fit(node["Resources"], self._wanted)]
        self.slots = sum(trials_that_fit(node["Resources"], self._wanted) for node in self.workers)
        if self._requests and ray.wait(list(self._requests), timeout=0)[0]:
            self.request(0)  # One has been given room, which is a trial's to take.
        if self.slots:
            self._empty_since, self._had_slots = None, True
        elif self._empty_since is None:
            if not self._had_slots and self._is_fixed(nodes):
                raise self._refusal(nodes)
            self._say(
                f"Waiting up to {self._timeout:g} s for a worker with {describe(self.bundle)}."
            )
            self._empty_since = time.monotonic()
        elif time.monotonic() - self._empty_since > self._timeout:
            raise self._gave_up(nodes)

    def request(self, slots: int) -> None:
        """Asks for this many beyond those that there are, in place of what was asked before."""
        slots = 0 if self.is_local else max(0, min(slots, _MOST_REQUESTS))
        while len(self._requests) > slots:
            ray.util.remove_placement_group(self._requests.popitem()[1])
        while len(self._requests) < slots:
            group = ray.util.placement_group([self.bundle])
            self._requests[group.ready()] = group

    def is_taken(self) -> bool:
        """Whether other work holds the room. A slot of ours that is yet to start looks the same, for a short while."""
        return not trials_that_fit(ray.available_resources(), self._wanted)

    def _is_fixed(self, nodes: list[dict[str, Any]]) -> bool:
        """Whether no other kind of worker is to be expected. Ray does not say, but an autoscaler marks its head."""
        if self.is_local:
            return True
        if not any(node["Resources"].get("CPU") for node in nodes):
            return False  # However its workers are started, they have yet to come.
        on_the_head = ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.001})
        return not ray.get(on_the_head(lambda: os.environ.get("RAY_CLOUD_INSTANCE_ID")).remote())

    def _refusal(self, nodes: list[dict[str, Any]], remedy: str = "") -> InputError:
        offered = "; ".join(sorted({describe(node["Resources"]) for node in nodes}))
        return InputError(
            f"resources: a trial asks for {describe(self.bundle)}, and no machine has that (there is {offered}). "
            f"{remedy or 'Lower resources.cpu or resources.gpu.'}"
        )

    def _gave_up(self, nodes: list[dict[str, Any]]) -> Exception:
        if self._had_slots:
            return TimeoutError(
                f"The workers are gone, and none with {describe(self.bundle)} came within {self._timeout:g} s. "
                "`ray status` shows why. Every finished epoch is kept, and the same command goes on from there"
            )
        return self._refusal(
            nodes,
            f"None came within {self._timeout:g} s, and `ray status` shows whether one is on its way. "
            "Lower resources.cpu or resources.gpu to what a worker has, or raise worker_timeout.",
        )
