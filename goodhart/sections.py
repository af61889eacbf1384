"""A study's report, with the sections that its task adds."""

from goodhart.vqa.details import VQA
from goodhart.vqa.report.sections import VqaSections
from study.audit.rules import HONEST
from study.audit.study import Study
from study.report.building import build_report
from study.report.document import Document
from study.report.task_sections import TaskSections


def sections_of(study: Study) -> TaskSections:
    return VqaSections() if study.info.task == VQA else TaskSections()


def report_of(study: Study, rule: str = HONEST) -> Document:
    """Return a study's whole report. The verdicts and checks are on the picks of `rule`."""
    return build_report(study, sections_of(study), rule)
