"""How many trials the cluster has room for, and asking an autoscaler for more."""

import math
import os
import time
from collections.abc import Callable, Mapping
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup

from study.errors import InputError
from study.execution.brake import Brake
from study.settings.schema import Resources

Node = dict[str, Any]

_MOST_REQUESTS = 64  # At a time. More follow as these are met.
_ROUNDING = 1e-9


def live_nodes() -> list[Node]:
    return [node for node in ray.nodes() if node["Alive"]]


def trials_that_fit(offered: Mapping[str, float], wanted: Resources) -> int:
    on_cores = int(offered.get("CPU", 0) / wanted.cpu + _ROUNDING)
    if not wanted.gpu:
        return on_cores
    cards = offered.get("GPU", 0)
    if wanted.gpu < 1:  # A trial's fraction lies on one card.
        on_cards = int(cards * math.floor(1 / wanted.gpu + _ROUNDING))
    else:
        on_cards = int(cards // wanted.gpu)
    return min(on_cores, on_cards)


def describe(resources: Mapping[str, float]) -> str:
    return f"cpu: {resources.get('CPU', 0):g}, gpu: {resources.get('GPU', 0):g}"


class Capacity:
    """Counts the slots for trials, and asks for more.

    An autoscaler adds nodes only for pending demand. But a trial that waited in Tune's queue would
    have been drawn before the results that came in the meantime. So placement groups stand in for
    the trials that there is no room for. Unlike `request_resources`, they replace nobody else's
    request, and they end with a killed driver.
    """

    def __init__(
        self,
        wanted: Resources,
        timeout: float,
        is_local: bool,
        say: Callable[[str], None],
        brake: Brake,
    ) -> None:
        self.is_local = is_local
        self.bundle = {"CPU": wanted.cpu, "GPU": wanted.gpu} if wanted.gpu else {"CPU": wanted.cpu}
        self.workers: list[Node] = []  # The nodes that a trial fits on.
        self.slots = 0
        self._wanted = wanted
        self._timeout = timeout
        self._say = say
        self._brake = brake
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
        """Count the slots anew, and raise an error once there have been none for too long.

        Whoever waits for workers calls this often, so it also raises HaltError when that is due.
        """
        self._brake.check()
        if self.is_local and self.slots:
            return
        nodes = live_nodes()
        self.workers = [node for node in nodes if trials_that_fit(node["Resources"], self._wanted)]
        self.slots = sum(trials_that_fit(node["Resources"], self._wanted) for node in self.workers)
        if self._requests and ray.wait(list(self._requests), timeout=0)[0]:
            self.request(0)  # One has been given room, which is a trial's to take.

        if self.slots:
            self._empty_since = None
            self._had_slots = True
        elif self._empty_since is None:
            if not self._had_slots and self._is_fixed(nodes):
                raise self._refusal(nodes, "Lower resources.cpu or resources.gpu.")
            room = describe(self.bundle)
            self._say(f"Waiting up to {self._timeout:g} s for a worker with {room}.")
            self._empty_since = time.monotonic()
        elif time.monotonic() - self._empty_since > self._timeout:
            raise self._gave_up(nodes)

    def request(self, slots: int) -> None:
        """Ask for this many slots beyond those that there are, in place of earlier requests."""
        slots = 0 if self.is_local else max(0, min(slots, _MOST_REQUESTS))
        while len(self._requests) > slots:
            _, group = self._requests.popitem()
            ray.util.remove_placement_group(group)
        while len(self._requests) < slots:
            group = ray.util.placement_group([self.bundle])
            self._requests[group.ready()] = group

    def is_taken(self) -> bool:
        """Return whether other work holds the room. So, briefly, does a trial that is starting."""
        return not trials_that_fit(ray.available_resources(), self._wanted)

    def _is_fixed(self, nodes: list[Node]) -> bool:
        """Return whether no other kind of worker is to be expected.

        Ray does not say, but an autoscaler marks its head with a variable.
        """
        if self.is_local:
            return True
        if not any(node["Resources"].get("CPU") for node in nodes):
            return False  # However its workers are started, they have yet to come.
        on_the_head = ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.001})
        instance = on_the_head(lambda: os.environ.get("RAY_CLOUD_INSTANCE_ID")).remote()
        return not ray.get(instance)

    def _refusal(self, nodes: list[Node], remedy: str) -> InputError:
        offered = "; ".join(sorted({describe(node["Resources"]) for node in nodes}))
        return InputError(
            f"resources: a trial asks for {describe(self.bundle)}, and no machine has that (there "
            f"is {offered}). {remedy}"
        )

    def _gave_up(self, nodes: list[Node]) -> Exception:
        if self._had_slots:
            return TimeoutError(
                f"The workers are gone, and none with {describe(self.bundle)} came within "
                f"{self._timeout:g} s. `ray status` shows why. Every finished epoch is kept, and "
                "the same command goes on from there"
            )
        return self._refusal(
            nodes,
            f"None came within {self._timeout:g} s, and `ray status` shows whether one is on its "
            "way. Lower resources.cpu or resources.gpu to what a worker has, or raise "
            "worker_timeout.",
        )
