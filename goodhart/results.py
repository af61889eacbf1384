"""A study's results, for Python."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from goodhart.vqa.details import VQA
from goodhart.vqa.own_code import code_behind, refuse_to_run
from goodhart.vqa.predictions import in_results_format, stored_answers
from study.audit.rules import HONEST, RULES
from study.audit.study import Study
from study.errors import InputError, one_of
from study.options import PathLike, as_place
from study.record.splits import OOD_TEST
from study.record.stored import StoredStudy
from study.report.document import Document
from study.report.formats.data import table_frame
from study.report.sections.picks import as_records, headline
from study.settings.source import INSTALLED_ONLY, ImportPaths

if TYPE_CHECKING:
    import altair as alt

    from goodhart.vqa.models import TrainedModel


class Results:
    """A study as it was when it was loaded. The DataFrames have the columns of the JSON outputs."""

    def __init__(self, stored: StoredStudy, study: Study, check: str) -> None:
        self.name = study.name
        self.path = stored.folder.path.resolve()
        self._stored = stored
        self._study = study
        self._check = check

    @property
    def trials(self) -> pd.DataFrame:
        """A row per trial and epoch, with its parameters and every score."""
        return as_records(self._study.table, self._study)

    @property
    def picks(self) -> pd.DataFrame:
        """The row of `trials` that each `rule` picks for each method and seed."""
        return as_records(self._study.picks, self._study)

    @property
    def gaps(self) -> pd.DataFrame:
        """For each method and seed: the selection gap, also by group, and its in-domain price."""
        return self._study.gaps.copy()

    @property
    def checks(self) -> pd.DataFrame:
        """For each method: what each check says of its gain."""
        return pd.DataFrame(self._report.data.get("checks", []))

    @property
    def verdicts(self) -> pd.DataFrame:
        """For each method: its gain over the baseline, its interval, and whether it is real."""
        return pd.DataFrame(self._report.data["verdicts"])

    @property
    def test_set_verdicts(self) -> pd.DataFrame:
        """The verdicts on the test-set picks: what a paper that tuned there would have claimed."""
        return pd.DataFrame(self._report.data["test_set_verdicts"])

    def table(self, name: str) -> pd.DataFrame:
        """Return a table of the report by its key. An interval's ends have columns of their own.

        Example:
            study.table("headline")
        """
        tables = {table.key: table for table in self._report.tables}
        return table_frame(tables[one_of("table", name, tables)])

    def figure(self, name: str) -> "alt.TopLevelMixin":
        """Return a figure of the report as an Altair chart. "fronts" is that of the objective.

        Example:
            study.figure("fronts").save("front.png")
        """
        figures = {figure.key: figure for figure in self._report.figures}
        if not figures:
            raise InputError(f"{self.name} has no figures: {self._study.why_unscored}.")
        if one_of("figure", name, ["fronts", *figures]) == "fronts":
            name = f"front_{self._study.objective}"
        chart: alt.TopLevelMixin = figures[name].draw()
        return chart

    def pick(
        self, method: str | None = None, *, rule: str = HONEST, seed: int | None = None
    ) -> pd.Series:
        """Return a row of `picks`. The seed is by default the first. One method need not be named.

        Example:
            study.pick("random_image")["params"]
        """
        study = self._study
        if method is None and len(study.methods) > 1:
            labels = ", ".join(study.methods)
            raise InputError(f"Name one of the study's methods (--method): {labels}.")
        method = one_of("method", method or study.methods[0], study.methods)
        seeds = study.settings.seeds
        seed = seeds[0] if seed is None else int(one_of("seed", str(seed), map(str, seeds)))

        picks = study.picked(one_of("rule", rule, RULES), method)
        of_seed = picks[picks["seed"] == seed]
        if of_seed.empty:
            reason = study.why_no_pick(method, rule)
            raise InputError(f"{method} has no {rule} pick for seed {seed}: {reason}.")
        return as_records(of_seed, study).iloc[0]

    def predictions(
        self,
        method: str | None = None,
        *,
        rule: str = HONEST,
        seed: int | None = None,
        split: str = OOD_TEST,
        data: PathLike | None = None,
        run_code: bool = False,
    ) -> pd.DataFrame:
        """Return a pick's `answer` to each `question_id` of a split.

        For any task but VQA, the columns are `id` and `prediction`.

        With `data`, its weights answer that split of another data set. A method or backbone that is
        not built in then needs `run_code`.

        Example:
            study.predictions("random_image").to_json("results.json", orient="records")
        """
        if data is not None:
            model = self.model(method, rule=rule, seed=seed, run_code=run_code)
            return in_results_format(model.answers_to_other_data(as_place(data), split))
        pick = self.pick(method, rule=rule, seed=seed)
        record = self._stored.record(with_linked=False)  # Predictions are no sealed score.
        answers = stored_answers(record, pick["trial"], pick["epoch"], split)
        if record.info.task == VQA:
            return in_results_format(answers)
        return pd.DataFrame({"id": answers["id"], "prediction": answers["answer"]})

    def model(
        self,
        method: str | None = None,
        *,
        rule: str = HONEST,
        seed: int | None = None,
        data: PathLike | None = None,
        run_code: bool = False,
    ) -> "TrainedModel":
        """Return a pick with its weights, as a torch module on the CPU.

        `data` says where the data set is, if it has moved. A method or backbone that is not built
        in needs `run_code`, which runs the source that the study's folder holds.

        Example:
            study.model("random_image").answers("val")
        """
        from goodhart.process import restored_process
        from goodhart.vqa.finding import data_of
        from goodhart.vqa.models import TrainedModel, saved_model

        pick = self.pick(method, rule=rule, seed=seed)
        if not self._study.info.has_weights:
            raise InputError(
                f"{self.name} has no weights, since our trainer did not make its runs."
            )
        if not run_code:
            refuse_to_run(code_behind(self._study.info, pick["method"]), "Loading the model")
        stored_source = ImportPaths(before=(self._stored.folder.local_code(),), after=(Path.cwd(),))
        import_paths = stored_source if run_code else INSTALLED_ONLY
        with restored_process():
            dataset = data_of(self._stored, data)
            root = self._stored.root
            return TrainedModel(
                saved_model(root, pick["trial"], int(pick["epoch"]), dataset, import_paths)
            )

    @cached_property
    def _report(self) -> Document:
        from goodhart.sections import report_of  # Altair takes a second to import.

        return report_of(self._study, self._check)

    def __repr__(self) -> str:
        study = self._study
        return f"<Study {self.name!r}: {study.progress.state}, {len(study.trials)} trials>"

    def _repr_html_(self) -> Any:
        from study.report.formats.html import html_table, table_style

        return table_style() + html_table(headline(self._study))
