"""Ray, MLflow, Optuna and torch keep settings in the process, which may be a user's notebook."""

import logging
import os
import random
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager


@contextmanager
def restored_process() -> Iterator[None]:
    """Put back whatever the block changes of the process's settings and random state."""
    import torch

    threads = torch.get_num_threads()
    try:
        with restored_but_for_torch(), torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def restored_but_for_torch() -> Iterator[None]:
    """Do the same for a block that has no use for torch, which takes seconds to import."""
    environment = dict(os.environ)
    import_paths = list(sys.path)
    random_state = random.getstate()
    try:
        with chdir("."), _restored_logging():
            yield
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        sys.path[:] = import_paths
        random.setstate(random_state)


@contextmanager
def _restored_logging() -> Iterator[None]:
    before = {
        logger: (logger.level, list(logger.handlers), logger.disabled) for logger in _loggers()
    }
    try:
        yield
    finally:
        for logger in _loggers():
            level, handlers, disabled = before.get(logger, (logging.NOTSET, logger.handlers, False))
            logger.setLevel(level)
            logger.handlers = handlers
            logger.disabled = disabled


def _loggers() -> list[logging.Logger]:
    named = list(logging.root.manager.loggerDict.values())
    return [logging.root, *(logger for logger in named if isinstance(logger, logging.Logger))]
