"""The damage that a conversion comes across."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from study.errors import DamagedError


@dataclass(frozen=True)
class Problem:
    error: DamagedError
    is_loss: bool = False  # Otherwise `sync` or `run` can make it again after the upgrade.
    cured_by: Collection[str] = ()  # Training any of these entries or trials again.

    def blocks(self, redo: Collection[str]) -> bool:
        """Return whether an upgrade must wait, so that the file can still be restored."""
        return self.is_loss and not set(self.cured_by) & set(redo)


class Problems(list[Problem]):
    @contextmanager
    def skipping_damage(self) -> Iterator[None]:
        """Leave out what the block would have converted, if its files are damaged."""
        try:
            yield
        except DamagedError as error:
            self.append(Problem(error))
