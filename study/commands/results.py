"""A study's results, for the command line and Python alike."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from study.audit.rules import HONEST, RULES
from study.audit.study import OOD_TEST, Study
from study.commands.arguments import PathLike, as_path
from study.commands.finding import data_of
from study.errors import InputError, one_of, warn
from study.report.document import Document
from study.report.formats.data import table_frame
from study.report.sections.picks import as_records, headline
from study.store.records import Records
from vqa_data.dataset import DataSet

if TYPE_CHECKING:
    import altair as alt

    from study.probes.checkpoints import Checkpoint


def load(
    folder: PathLike,
    *,
    test: str = OOD_TEST,
    check: str = HONEST,
    baseline: str | None = None,
    margin: float | None = None,
) -> "Results":
    """Read a study folder, finished or not. It needs neither Ray nor torch, nor the data set.

    `test` names the test set to audit, and `check` the rule whose picks get the verdicts and the checks.
    `baseline` and `margin` take the place of the study's own.

    Example:
        goodhart.load("studies/demo").gaps.groupby("method")["gap"].mean()
    """
    return Results(
        Study(Records(as_path(folder)), test, baseline, margin), one_of("rule", check, RULES)
    )


class Results:
    """A study as it was when `load` or `run` returned it. The DataFrames have the columns of the JSON outputs."""

    def __init__(self, study: Study, check: str) -> None:
        self._study, self._check = study, check
        self.name, self.path = study.name, study.records.folder.path.resolve()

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
        """For each method and seed: the selection gap, also by answer type, and its in-domain price."""
        return self._study.gaps.copy()

    @property
    def checks(self) -> pd.DataFrame:
        """For each method: what each check says of its gain."""
        return pd.DataFrame(self._report.data.get("checks", []))

    @property
    def verdicts(self) -> pd.DataFrame:
        """For each method: its gain over the baseline, that gain's interval, and whether it is real."""
        return pd.DataFrame(self._report.data["verdicts"])

    @property
    def test_set_verdicts(self) -> pd.DataFrame:
        """The same for the test-set picks: what a paper that tuned on the test set would have claimed."""
        return pd.DataFrame(self._report.data["test_set_verdicts"])

    def table(self, name: str) -> pd.DataFrame:
        """A table of the report, by its key in the JSON. A column with intervals has `low` and `high` beside it.

        Example:
            study.table("headline")
        """
        tables = {table.key: table for table in self._report.tables}
        return table_frame(tables[one_of("table", name, tables)])

    def figure(self, name: str) -> "alt.TopLevelMixin":
        """A figure of the report as an Altair chart. "fronts" is the front on the study's objective.

        Example:
            study.figure("fronts").save("front.png")
        """
        figures = {figure.key: figure for figure in self._report.figures}
        if not figures:
            raise InputError(f"{self.name} has no figures: {self._study.why_unscored}.")
        name = (
            f"front_{self._study.objective}"
            if name == "fronts"
            else one_of("figure", name, ["fronts", *figures])
        )
        chart: alt.TopLevelMixin = figures[name].draw()
        return chart

    def pick(
        self, method: str | None = None, *, rule: str = "in_domain", seed: int | None = None
    ) -> pd.Series:
        """A row of `picks`. The seed is by default the study's first; the method is needed if there are several.

        Example:
            study.pick("random_image")["params"]
        """
        study = self._study
        if method is None and len(study.methods) > 1:
            raise InputError(
                f"Name one of the study's methods (--method): {', '.join(study.methods)}."
            )
        method = one_of("method", method or study.methods[0], study.methods)
        seeds = list(map(str, study.settings.seeds))
        seed = int(one_of("seed", seeds[0] if seed is None else str(seed), seeds))
        picks = study.picked(one_of("rule", rule, RULES), method)
        if seed not in picks["seed"].tolist():
            raise InputError(
                f"{method} has no {rule} pick for seed {seed}: {study.why_no_pick(method, rule)}."
            )
        return as_records(picks[picks["seed"] == seed], study).iloc[0]

    def predictions(
        self,
        method: str | None = None,
        *,
        rule: str = "in_domain",
        seed: int | None = None,
        split: str = OOD_TEST,
        data: PathLike | None = None,
    ) -> pd.DataFrame:
        """A pick's `answer` to each `question_id` of a split. With `data`, its weights answer another data set's split.

        Example:
            study.predictions("random_image", rule="oracle").to_json("results.json", orient="records")
        """
        if data is None:
            pick, split = (
                self.pick(method, rule=rule, seed=seed),
                one_of("split", split, self._study.splits[1:]),
            )
            table = self._study.records.given_answers(pick["trial"], pick["epoch"], split)
        else:
            other = DataSet(as_path(data))
            other.verify()
            asked = other.questions(one_of("split", split, other.manifest.sizes))
            model = self.model(method, rule=rule, seed=seed)
            trained = model.trainer.data.dataset.questions("train")[
                ["image", "text"]
            ].drop_duplicates()
            if seen := len(asked.merge(trained)):
                warn(
                    f"{seen:,} of these {len(asked):,} questions were trained on, with the same wording and image."
                )
            table = asked.assign(answer=model.answers(split, other.path))
        numbered = table["id"].str.fullmatch("0|[1-9][0-9]{0,17}").all()
        return pd.DataFrame(
            {"question_id": table["id"].astype(int if numbered else str), "answer": table["answer"]}
        )

    def model(
        self,
        method: str | None = None,
        *,
        rule: str = "in_domain",
        seed: int | None = None,
        data: PathLike | None = None,
    ) -> "Checkpoint":
        """A pick with its weights, as a torch module on the CPU. `data` says where the data set is, if it has moved.

        A method of your own is imported, from the installed packages or the current folder.

        Example:
            study.model("random_image").answers("val")
        """
        from study.commands.process import restored_process
        from study.probes.checkpoints import Checkpoint

        pick, records = self.pick(method, rule=rule, seed=seed), self._study.records
        if records.manifest.imported:
            raise InputError(f"{self.name} was imported, so it has no weights.")
        with restored_process():
            return Checkpoint(
                records, pick["trial"], pick["epoch"], data_of(records.folder, data), [Path.cwd()]
            )

    @cached_property
    def _report(self) -> Document:
        from study.report.building import build_report  # Altair takes a second to import.

        return build_report(self._study, self._check)

    def __repr__(self) -> str:
        return (
            f"<Study {self.name!r}: {self._study.records.state}, {len(self._study.trials)} trials>"
        )

    def _repr_html_(self) -> Any:
        from study.report.formats.html import html_table, table_style

        return table_style() + html_table(headline(self._study))
