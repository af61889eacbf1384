"""`goodhart status`."""

from typing import Annotated, Any

from study.errors import InputError
from study.options import Option, PlaceLike, as_place


def status(
    folder: Annotated[
        PlaceLike, Option("A study, or a folder of studies.", "[DIR]", "place", positional=True)
    ] = "studies",
) -> dict[str, Any]:
    """Show how far a study is and why trials failed, or list the studies in a folder.

    It shows no sealed score.

    In Python, it returns what `--format json` prints. For a folder of studies, that has a list
    under `studies`.

    Example:
        goodhart.status("studies/demo")["state"]
    """
    from goodhart.standing import status_of, statuses_under
    from study.record.folder import StudyFolder

    place = as_place(folder)
    if StudyFolder(place).exists:
        return status_of(place)
    statuses = statuses_under(place)
    if not statuses:
        raise InputError(f"{place} is not a study, and holds none. Start one with `goodhart run`.")
    return {"studies": statuses}
