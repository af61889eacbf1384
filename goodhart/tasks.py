"""From the word by which a record names its task to the code that knows that task."""

from goodhart.functions.schema import FUNCTION
from goodhart.vqa.details import VQA
from goodhart.vqa.task import VQA_TASK
from study.audit.study import Study
from study.audit.task import ANY, Task
from study.errors import InputError
from study.places.address import Place
from study.record.blind import blind_view
from study.record.info import ANY_TASK
from study.record.record import Record
from study.record.splits import OOD_TEST
from study.record.stored import StoredStudy

_TASKS = {ANY_TASK: ANY, FUNCTION: ANY, VQA: VQA_TASK}


def task_of(record: Record) -> Task:
    name = record.info.task
    if name not in _TASKS:
        raise InputError(f"This release does not know the task '{name}'. Upgrade goodhart-study.")
    return _TASKS[name]


def audit_of(
    record: Record, test: str = OOD_TEST, baseline: str | None = None, margin: float | None = None
) -> Study:
    return Study(record, task_of(record), test, baseline, margin)


def open_study(path: Place, test: str = OOD_TEST, blind: bool = False) -> Study:
    record = StoredStudy.open(path).record()
    return audit_of(blind_view(record) if blind else record, test)
