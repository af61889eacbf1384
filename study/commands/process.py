"""Ray, MLflow, Optuna and torch keep their settings in the process, which may be a user's notebook."""

import logging
import os
import random
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager

import torch


@contextmanager
def restored_process() -> Iterator[None]:
    environment, import_paths, threads = dict(os.environ), list(sys.path), torch.get_num_threads()
    loggers = {
        logger: (logger.level, list(logger.handlers), logger.disabled) for logger in _loggers()
    }
    draws = random.getstate()
    try:
        with chdir("."), torch.random.fork_rng(devices=[]):
            yield
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        sys.path[:] = import_paths
        random.setstate(draws)
        torch.set_num_threads(threads)
        for logger in _loggers():
            level, logger.handlers, logger.disabled = loggers.get(
                logger, (logging.NOTSET, logger.handlers, False)
            )
            logger.setLevel(level)


def _loggers() -> list[logging.Logger]:
    named = list(logging.root.manager.loggerDict.values())
    return [logging.root, *(logger for logger in named if isinstance(logger, logging.Logger))]
