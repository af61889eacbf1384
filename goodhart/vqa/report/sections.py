"""Where VQA's own tables and figures go in a report."""

from collections.abc import Sequence

from goodhart.vqa.cues import cue_variants
from goodhart.vqa.details import settings_of
from goodhart.vqa.report import leaderboard, shrestha, teney, test_sets
from goodhart.vqa.report.grounding import grounding_table
from goodhart.vqa.report.issues import issue_table
from study.audit.claims import Claim
from study.audit.study import Study
from study.report.document import Block, Section
from study.report.task_sections import TaskSections


class VqaSections(TaskSections):
    def on_the_split(self, study: Study) -> list[Block]:
        return test_sets.split_check_blocks(study)

    def on_other_test_sets(self, study: Study) -> list[Block]:
        return test_sets.pair_blocks(study)

    def on_gains(self, study: Study, claims: Sequence[Claim]) -> list[Block]:
        if not study.info.has_weights:  # Nothing was probed or retrained.
            return []
        return [issue_table(study, claims), grounding_table(study, claims[0].rule, study.methods)]

    def on_one_gain(self, claim: Claim) -> list[Block]:
        study = claim.study
        if not study.info.has_weights:
            return []
        related = list(cue_variants(study, claim.method).values())
        if study.baseline:
            related.insert(0, study.baseline)
        return [grounding_table(study, claim.rule, related), issue_table(study, [claim])]

    def has_layout(self, study: Study) -> bool:
        return settings_of(study.info).layout is not None

    def leading_sections(self, study: Study, claims: Sequence[Claim]) -> list[Section]:
        if settings_of(study.info).layout == "leaderboard":
            return [Section("Leaderboard", leaderboard.blocks(study, claims))]
        return []

    def closing_sections(self, study: Study, claims: Sequence[Claim]) -> list[Section]:
        layout = settings_of(study.info).layout
        if layout == "teney-2020":
            return [Section("In the layout of Teney et al. (2020)", teney.blocks(study))]
        if layout == "shrestha-2020":
            return [Section("In the layout of Shrestha et al. (2020)", shrestha.blocks(study))]
        return []
