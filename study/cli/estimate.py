"""What `run --dry-run` prints."""

import os

import pandas as pd

from study.cli.common import show_table
from study.errors import InputError
from study.planning.estimate import estimate
from study.planning.plan import Plan


def show_estimate(plan: Plan) -> None:
    try:
        found, study = estimate(plan), plan.study
    except RuntimeError as error:
        if "allocate memory" not in str(error):  # torch has no class for this on a CPU.
            raise
        raise InputError(
            "The model does not fit this machine's memory. Lower its size (such as model.hidden) or batch_size."
        ) from error
    total = found.table.sum(numeric_only=True)
    table = pd.concat([found.table, pd.DataFrame([{"method": "total", **total}])])
    on_cores = max(int((os.cpu_count() or 1) / study.resources.cpu), 1)
    at_once = study.max_concurrent or (1 if study.resources.gpu else on_cores)
    caption = (
        f"About {total['minutes'] / at_once:,.1f} minutes at {at_once} trials at a time, besides Ray's start, "
        f"and {total['megabytes']:,.0f} MB of disk, for the whole study from its start. "
        f"Timed from a few steps of each method on this machine's {found.device}."
    )
    if study.resources.gpu and found.device == "cpu":
        caption += " The study asks for GPUs and there is none here, so that time is no guide."
    title = f"{study.name} on {plan.data.manifest.description}"
    show_table(title, table.astype({"trials": int, "epochs": int}), caption, ".1f")
