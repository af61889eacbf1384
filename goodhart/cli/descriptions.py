"""The text that `methods`, `run --dry-run`, `status` and `verify` print."""

import math
import textwrap
from typing import TYPE_CHECKING, Any

import pandas as pd

from goodhart.cli.output import print_table
from study.places.address import Place
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.report.qualifiers import STOPPED_BY

if TYPE_CHECKING:
    from goodhart.planning.cost import Cost
    from goodhart.verification import Verification


def describe_method(method: dict[str, Any]) -> str:
    settings = {"epochs": method["published_epochs"], **method["published"]}
    if not method["trains"]:
        settings = {name: value for name, value in settings.items() if name in method["space"]}

    details = {"needs": ", ".join(method["needs"]) or "nothing more"}
    if method["relies_on_split"]:
        details["split"] = "relies on how the split was built"
    if method["reconstructed"]:
        details["source"] = "partly reconstructed: the authors' code was not available"
    details["published"] = ", ".join(
        _setting(name, value) for name, value in settings.items() if value is not None
    )
    details["ladder"] = ", ".join(f"{strength:g}" for strength in method["ladder"])
    details["space"] = ", ".join(_range(name, span) for name, span in method["space"].items())

    lines = [f"{method['name']}: {method['summary']}"]
    for name, text in details.items():
        if text:
            label = f"  {name:10}"
            lines.append(textwrap.fill(text, 110, initial_indent=label, subsequent_indent=" " * 12))
    return "\n".join(lines)


def _setting(name: str, value: Any) -> str:
    return f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"


def _range(name: str, span: dict[str, Any]) -> str:
    text = f"{name} {span['low']:g}–{span['high']:g}"
    return f"{text} (log)" if span["log"] else text


def print_cost(cost: "Cost") -> None:
    total = cost.table.sum(numeric_only=True)
    table = pd.concat([cost.table, pd.DataFrame([{"method": "total", **total}])])
    if cost.device is None:
        caption = "The function was not run, so nothing is timed. `--debug LABEL` tries it."
        print_table(cost.title, table.astype({"trials": int}), caption)
        return
    caption = (
        f"About {total['minutes'] / cost.trials_at_once:,.1f} minutes at {cost.trials_at_once} "
        f"trials at a time, besides Ray's start, and {total['megabytes']:,.0f} MB of disk, for the "
        "whole study from its start. Timed from a few steps of each method on this machine's "
        f"{cost.device}."
    )
    if cost.asks_for_gpus and cost.device == "cpu":
        caption += " The study asks for GPUs and there is none here, so that time is no guide."
    print_table(cost.title, table.astype({"trials": int, "epochs": int}), caption, ".1f")


def print_statuses(statuses: list[dict[str, Any]]) -> None:
    rows = []
    for status in statuses:
        row = {"study": status["folder"], "state": _state_of(status)}
        if "error" not in status:
            row["trials ended"] = "{ended} of {planned}".format_map(status)
            row["time left"] = _time_left(status)
            row["failed"] = str(len(status["failures"]))
        rows.append(row)
    print_table("Studies", pd.DataFrame(rows).fillna(""))
    for status in statuses:
        if "error" in status:
            print(f"{status['folder']} cannot be read: {status['error']}")
        for name, error in list(status.get("failures", {}).items())[:1]:
            print(f"In {status['folder']}, {name} failed: {error}")


def _state_of(status: dict[str, Any]) -> str:
    cause = STOPPED_BY.get(status.get("stopped_by") or "")
    return f"{status['state']} ({cause})" if cause else str(status["state"])


def _time_left(status: dict[str, Any]) -> str:
    if status["seconds_left"] is None:
        return ""
    hours, minutes = divmod(math.ceil(status["seconds_left"] / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def print_status(status: dict[str, Any], folder: Place) -> None:
    counts = "{ended} of {planned} trials have ended".format_map(status)
    left = f" About {_time_left(status)} left." if _time_left(status) else ""
    print(f"{status['study']} is {_state_of(status)}: {counts}.{left}")
    print(f"Data: {status['data']}")
    if status["damaged"]:
        print("Its record is damaged. `goodhart verify` says where, and what repairs it.")
    if status["redoing"]:
        print(f"Until the redo of {', '.join(status['redoing'])} ends, these are the old trials.")
    if status["unscored_epochs"]:
        print(
            f"{status['unscored_epochs']:,} epochs are not scored against the sealed labels yet; "
            "`goodhart sync` does that."
        )
    for compute in status["compute"]:
        print(_describe_compute(compute))
    if status["retraining"]:
        print(f"Its retraining is {status['retraining']}: see {StudyFolder(folder).linked.path}")
    print_table("Trials", pd.DataFrame(status["methods"]))

    logs = status["logs"]
    for name, error in status["failures"].items():
        print(f"{name} failed: {error}")
        if name in logs:
            print(f"  Its output and traceback are in {logs[name]}")
    other_logs = [log for name, log in logs.items() if name not in status["failures"]]
    if other_logs:
        print(f"What trials printed is in their folders, as in {other_logs[0]}")


def _describe_compute(compute: dict[str, Any]) -> str:
    count = len(compute["trials"])
    trials = "1 trial" if count == 1 else f"{count} trials"
    software = f"{compute['precision']}, torch {compute['torch']}, Python {compute['python']}"
    if "card" not in compute:
        return f"{trials} on the CPU ({compute['processor']}), {software}"

    parts = [f"{trials} on {compute['card']} (CUDA {compute['cuda']}), {software}"]
    for work in ("step", "evaluation"):
        if compute[work] == "graph":
            parts.append(f"{work} as a graph")
        else:
            parts.append(f"{work} the ordinary way ({compute[f'{work}_reason']})")
    return "; ".join(parts)


def print_verification(verification: "Verification", with_picks: bool) -> None:
    problems = verification.problems
    print(f"{verification.path} is {'NOT intact' if problems else 'whole and consistent'}.")
    sections: dict[str, list[Any]] = {
        "Problems": problems,
        "Checked": [] if problems else verification.checked,
        "Not known": verification.unknown,
    }
    info = verification.info
    if info:
        versions = [info.version or "unknown", *(launch.version for launch in info.launches)]
        sections["Run with goodhart-study"] = [", then ".join(dict.fromkeys(versions))]
        sections["Changed after sealed scores existed"] = _late_changes(info) or ["Nothing."]
    for title, lines in sections.items():
        if lines:
            print(f"{title}:", *lines, sep="\n  ")
    if with_picks and len(verification.picks):
        print_table("Honest picks, from val alone", verification.picks, style=".1f")


def _late_changes(info: StudyInfo) -> list[str]:
    return [
        f"{revision.at[:10]}  {change.key}: {_brief(change.before)} -> {_brief(change.after)}"
        for revision in info.history
        if revision.sealed_scores_existed
        for change in revision.changes
    ]


def _brief(value: Any) -> str:
    if value is None:
        return "none"
    return "an entry" if isinstance(value, dict) else str(value)
