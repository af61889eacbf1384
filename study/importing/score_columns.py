"""Finds the columns that hold scores, or else those that name files of results."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from study.errors import some_of, suggestion, warn
from study.files.records import plain
from study.importing import cells, names
from study.importing.account import Account
from study.importing.request import EVERY_SPLIT, FILES, NEEDED_SPLITS, USUAL_SPLITS, Request, Score
from study.importing.sheet import Sheet
from study.importing.sources.finding import described
from study.record.splits import BALANCED, ID_TEST, OOD_TEST, VAL, WHOLE, group_name, score_name

_FURTHER_TEST = re.compile(rf"(?!(?:{'|'.join(USUAL_SPLITS)})_)([a-z][a-z0-9_]*)_{WHOLE}")
_ANY_METRIC = {"score", "value", "metric", "result"}
_NO_GROUP = {"all", "avg", "average", "mean", "std", "var", "min", "max", "worst", "wg", "overall"}
_HEADERS_SHOWN = 40
_CANDIDATES_SHOWN = 12


@dataclass
class ResultColumns:
    """One of `scores` and `files` is empty."""

    scores: dict[Score, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # By split, or for `EVERY_SPLIT`.

    @property
    def headers(self) -> list[str]:
        """The headers, with val's first."""
        return list(
            dict.fromkeys(
                [*self.of_split(VAL).values(), *self.scores.values(), *self.files.values()]
            )
        )

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(split for split, _ in self.scores))

    def of_split(self, split: str) -> dict[str, str]:
        """Return a split's headers, by measure."""
        return {measure: header for (own, measure), header in self.scores.items() if own == split}


def result_columns(sheet: Sheet, request: Request, account: Account) -> ResultColumns:
    files = _file_columns(sheet, request, account)
    if files and request.wants_results:
        if any(plain(header) == plain(score_name(VAL)) for header in sheet.headers):
            warn(f"The scores in {described(request)} are not used, but worked out from its files.")
        return ResultColumns(files=files)

    finder = _ScoreFinder(sheet, request, account)
    finder.take_chosen()
    finder.take_usual()
    if files and not (request.scores or finder.has_needed_splits):
        return ResultColumns(files=files)
    finder.guess_missing()
    finder.take_groups()
    finder.require_distinct()
    if request.has_data:
        warn(f"--data is not used, since {described(request)} has no column of `{FILES}`.")
    elif request.wants_results:
        account.problems.append(
            f"--labels and --column outcome= need files of results, and {described(request)} has "
            f"no column of `{FILES}`. Name it with --column {FILES}=NAME."
        )
    return finder.found


def _file_columns(sheet: Sheet, request: Request, account: Account) -> dict[str, str]:
    roles = {_as_role(header): header for header in sheet.headers}
    for role, (name, *_) in request.columns.items():
        if role.startswith(FILES):
            roles.pop(role, None)
            headers = names.columns_called(name, sheet.headers)
            if headers:
                roles[role] = headers[0]
            elif name:
                account.problems.append(no_such_column(role, name, sheet, request))
    return {
        role.removeprefix(FILES).removeprefix("_") or EVERY_SPLIT: header
        for role, header in roles.items()
        if role == FILES or role.startswith(f"{FILES}_")
    }


def no_such_column(role: str, name: str, sheet: Sheet, request: Request) -> str:
    by_lower_case = {header.lower(): header for header in sheet.headers}
    hint = suggestion(name, by_lower_case)
    if not hint.startswith("Did you mean"):
        hint = f"It has {some_of(sheet.headers, _HEADERS_SHOWN)}."
    return f"--column {role}={name}: {described(request)} has no column '{name}'. {hint}"


def _as_role(header: str) -> str:
    return re.sub(r"\W+", "_", names.bare(header).strip().lower())


class _ScoreFinder:
    def __init__(self, sheet: Sheet, request: Request, account: Account) -> None:
        self.found = ResultColumns()
        self._sheet = sheet
        self._request = request
        self._account = account
        self._chosen_splits = {split for split, measure in request.scores if measure == WHOLE}

    @property
    def has_needed_splits(self) -> bool:
        return set(self.found.splits).issuperset(NEEDED_SPLITS)

    def take_chosen(self) -> None:
        for (split, measure), name in self._request.scores.items():
            if not name:
                continue
            role = split if measure == WHOLE else score_name(split, measure)
            matches = names.columns_matching(name, self._sheet.headers) or self._of_part(name)
            is_pattern = any(matches.values())
            if not matches:
                self._account.problems.append(self._not_found(role, name))
            elif len(matches) > 1 and not is_pattern:
                self._account.problems.append(
                    f"--column {role}={name} could mean {some_of(matches, 10)}. Name one of them."
                )
            else:
                for header, group in matches.items():
                    if group.lower() in _NO_GROUP and len(matches) > 1:
                        continue
                    self.found.scores[split, group_name(group) if group else measure] = header

    def take_usual(self) -> None:
        """Take the columns such as `val_all`, and `NAME_all` for a further test set."""
        for header in self._free_headers():
            role = _as_role(header)
            split = role.removesuffix(f"_{WHOLE}")
            if split in self._chosen_splits or split in self.found.splits:
                continue
            if split in NEEDED_SPLITS:
                is_a_score = self._sheet.cells[header].notna().any()
            elif split in USUAL_SPLITS:
                is_a_score = self._has_numbers(header)
            else:
                is_a_score = _FURTHER_TEST.fullmatch(role) and self._looks_like_a_score(header)
            if is_a_score:
                self.found.scores[split, WHOLE] = header

    def guess_missing(self) -> None:
        """Take a split's column by its name if only one fits, and otherwise ask."""
        missing = [
            split
            for split in (VAL, ID_TEST, OOD_TEST)
            if split not in self.found.splits and not self._request.scores.get((split, WHOLE))
        ]
        if not set(missing) & set(NEEDED_SPLITS):
            return
        candidates = [header for header in self._free_headers() if self._is_candidate(header)]
        candidates.sort(key=self._unlikeliness)
        by_split = {
            split: [header for header in candidates if names.split_in(header) == split]
            for split in missing
        }
        for split, headers in by_split.items():
            by_split[split] = [each for each in headers if names.meaning_of(each)] or headers
        unclear = [split for split in missing if len(by_split[split]) != 1 and split != ID_TEST]
        if unclear:
            self._account.problems.append(self._what_to_ask(by_split, candidates, unclear))
            return
        for split, headers in by_split.items():
            if len(headers) == 1 and split not in self._chosen_splits:
                self.found.scores[split, WHOLE] = headers[0]

    def take_groups(self) -> None:
        """Take the columns such as `val_night` and `ood_test_night`, which score a group."""
        free = {_as_role(header): header for header in self._free_headers()}
        prefix = score_name(OOD_TEST, "")
        tested = [
            role.removeprefix(prefix)
            for role, header in free.items()
            if role.startswith(prefix) and self._looks_like_a_score(header)
        ]
        groups = [group for group in tested if not names.meaning_of(group)]
        groups += [*self._request.usual_groups, *self.found.of_split(OOD_TEST)]
        wanted = [(split, group) for split in self.found.splits for group in groups]
        for score in [*wanted, (VAL, BALANCED)]:
            header = free.get(score_name(*score))
            is_open = score not in self.found.scores and score not in self._request.scores
            if header and is_open and score[1] != WHOLE and self._has_numbers(header):
                self.found.scores[score] = header

    def require_distinct(self) -> None:
        on_val = set(self.found.of_split(VAL).values())
        for split in self.found.splits:
            shared = sorted(on_val.intersection(self.found.of_split(split).values()))
            if split != VAL and shared:
                self._account.problems.append(
                    f"val and {split} are the same column, {shared[0]}, so there is no honest "
                    f"pick. {self._how_to_tell_apart(shared[0])}"
                )

    def _how_to_tell_apart(self, header: str) -> str:
        if names.usual_columns("split", self._sheet.headers):
            return "If the column `split` tells them apart, name its values: --column val=VALUE."
        if len(self._sheet.logs) > 1:
            return f"If each split has a file of its own, write --column val=FILE.{header}."
        return "It takes scores on validation examples that are not in the test set."

    def _of_part(self, part: str) -> dict[str, str]:
        """Return the columns that may be meant by a part's name alone."""
        if part not in self._sheet.parts:
            return {}
        own = [header for header in self._sheet.headers if header.startswith(f"{part}.")]
        numeric = [header for header in own if self._has_numbers(header)]
        metrics = [header for header in numeric if _names_a_metric(header.removeprefix(part))]
        return dict.fromkeys(metrics or numeric or own, "")

    def _not_found(self, role: str, name: str) -> str:
        problem = no_such_column(role, name, self._sheet, self._request)
        split_columns = names.usual_columns("split", self._sheet.headers)
        values = self._sheet.parts
        if split_columns and not values:
            values = self._sheet.cells[split_columns[0][0]].dropna().unique()
        return f"{problem} Its splits are {some_of(list(values), 10)}." if len(values) else problem

    def _what_to_ask(
        self, by_split: dict[str, list[str]], candidates: list[str], unclear: list[str]
    ) -> str:
        source = described(self._request)
        needed = [split for split in by_split if split in NEEDED_SPLITS]
        if len(candidates) < len(needed):
            return (
                f"{source} needs scores on both val and ood_test, or a column of `{FILES}`. It has "
                f"{some_of(self._sheet.headers, _HEADERS_SHOWN)}. Name a column with --column "
                f"{unclear[0]}=NAME."
            )
        asked = " and on ".join(unclear)
        example: dict[str, str] = {}
        for split in needed:
            others = [header for header in candidates if not names.split_in(header)]
            choices = by_split[split] or others or candidates
            unused = [header for header in choices if header not in example.values()]
            example[split] = (unused or choices)[0]
        return (
            f"It is not clear which column of {source} holds the score on {asked}. The candidates "
            f"are {some_of(candidates, _CANDIDATES_SHOWN)}. Name the in-domain validation score as "
            "val, and the shifted test score as ood_test. For example:\n"
            f"  {self._request.command_with(example)}"
        )

    def _unlikeliness(self, header: str) -> tuple[bool, ...]:
        """Order the candidates: accuracies, other metrics, and what varies like one."""
        meaning = names.meaning_of(header)
        is_share = bool(meaning and meaning.unit == "share")
        is_of_a_group = bool(re.search(r"group|:", header))
        numbers = cells.read_numbers(self._sheet.cells[header].dropna().head(200)).values.dropna()
        return not is_share, is_of_a_group, not meaning, not cells.varies_like_a_score(numbers)

    def _free_headers(self) -> list[str]:
        taken: Collection[str] = {
            *self.found.headers,
            *(name for given in self._request.columns.values() for name in given),
        }
        return [
            header
            for header in self._sheet.headers
            if header not in taken and not names.is_marked_as_setting(header)
        ]

    def _is_candidate(self, header: str) -> bool:
        if any(names.usual_columns(role, [header]) for role in names.USUAL_NAMES):
            return False
        is_bookkeeping = names.is_about_a_split(header) or names.is_about_the_run(header)
        return not is_bookkeeping and self._has_numbers(header)

    def _has_numbers(self, header: str) -> bool:
        """Return whether most of a column's cells are numbers. The rest are reported later."""
        column = self._sheet.cells[header].dropna().head(200)
        counts = [cells.read_numbers(column, mark).values.count() for mark in ".,"]
        faults = len(cells.read_numbers(column).faults)
        return bool(max(counts) and max(counts) >= faults)

    def _looks_like_a_score(self, header: str) -> bool:
        """Tell a percentage from a setting such as `freeze_all` or `ood_test_size`."""
        if names.is_about_a_split(header) or names.is_about_the_run(header):
            return False
        numbers = cells.numbers_in(self._sheet.cells[header].replace(",", ".", regex=True))
        if numbers is None:
            return False
        numbers = numbers.dropna()
        is_a_switch = numbers.isin([0, 1]).all()
        return not is_a_switch and numbers.between(0, 100).all()


def _names_a_metric(name: str) -> bool:
    words = names.words_of(name)
    return bool(words) and bool(words[-1] in _ANY_METRIC or names.meaning_of(words[-1]))
