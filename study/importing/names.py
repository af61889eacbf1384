"""What a column's name says: its role, its split, its metric, and whether it is a setting."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from study.files.records import plain
from study.record.splits import ID_TEST, OOD_TEST, TRAIN, VAL

# The columns that say which checkpoint a row is about. Earlier names win.
USUAL_NAMES = {
    "method": "method algorithm algo approach model",
    "trial": "trial run_id run run_name name trial_id trial_name model_name number",
    "epoch": "epoch step global_step training_iteration iteration iter",
    "seed": "seed random_seed random_state manual_seed rng_seed seed_everything",
    "strength": "strength",
    "split": "split",
    "dataset": (
        "dataset dataset_name data task task_name benchmark corpus test_env test_envs test_domain "
        "target target_domain target_env test_set env env_id fold split data.name dataset.name "
        "task.name metric metric_name"
    ),
}

# Trackers put these before a name, to say what kind of column it is.
_SETTING_PREFIX = re.compile(r"(params?|config|hparams|args|path)[./]|params?_", re.IGNORECASE)
_RESULT_PREFIX = re.compile(r"(metrics|summary|tags)[./]|(user|system)_attrs_|_", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[0-9]+")
_GLUED = re.compile(r"(val|valid|dev|test|train|eval)(acc|accuracy|loss|err|error)")

_SPLIT_WORDS = {
    VAL: "val valid validation dev holdout heldout",
    OOD_TEST: "ood shift shifted test",
    TRAIN: "train training",
}
_IN_DOMAIN_WORDS = {"id", "iid", "ind"}

# "share" is a percentage of examples, "percentage" any other, and "own" any other unit.
Unit = Literal["share", "percentage", "own"]


class Meaning(NamedTuple):
    metric: str
    lower_is_better: bool
    unit: Unit


def _meanings(
    words: str, lower_is_better: bool, unit: Unit, metric: str = ""
) -> dict[str, Meaning]:
    return {word: Meaning(metric or word, lower_is_better, unit) for word in words.split()}


_MEANINGS = {
    **_meanings("acc accuracy accuracies", False, "share", "accuracy"),
    **_meanings("success", False, "share", "success rate"),
    **_meanings("err error errors merror misclassification", True, "share", "error"),
    **_meanings("f1 auc auroc auprc map iou miou dice bleu rouge meteor", False, "percentage"),
    **_meanings("precision recall tpr tnr ndcg mrr", False, "percentage"),
    **_meanings("wer cer eer ece fpr fnr", True, "percentage"),
    **_meanings("loss logloss mlogloss nll xent crossentropy bce", True, "own", "loss"),
    **_meanings("perplexity ppl", True, "own", "perplexity"),
    **_meanings("mse rmse mae mape bpb bpc fid brier regret distance kl", True, "own"),
    **_meanings("return reward r2 psnr likelihood loglik elbo mcc", False, "own"),
    **_meanings(
        "corr correlation pearson pearsonr spearman spearmanr", False, "own", "correlation"
    ),
}
_OF_A_QUANTITY = {"squared", "square", "absolute", "abs"}  # Such an error is not a share.
_NEGATED = {"neg", "negative"}

# A name that ends in one of these describes a split, and is no score on it.
_ABOUT_A_SPLIT = "size count n len samples examples frac fraction ratio split seed every freq steps"
# A name that ends in one of these is a setting's, whatever split or metric it speaks of.
_SET = """
    lr wd rate decay weight lambda coef coefficient alpha beta gamma eps epsilon temperature tau
    margin prob probability scale momentum dropout smoothing batch epochs interval strength
"""
# A name that ends in one of these says how a run went, and not how it was set up.
_MEASURED = """
    runtime duration time times timestamp walltime seconds sec secs second s minutes hours elapsed
    date created updated memory mem throughput flos flops status state done host hostname pid ip
    user notes remarks comment tags origin restore trained stopped
"""
# A name that ends in one of these tells runs apart, and is no setting even under a prefix.
_BOOKKEEPING = "uri url path dir folder file filename checkpoint ckpt commit hash uuid tag"
_NAMES_OF_RUNS = {"id", "name", "run", "runid", "runname", "trial", "trialid", "experimentid"}


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """Return a name's words in lower case: `valAcc`, `val/acc` and `Val acc.` have the same."""
    words: list[str] = []
    for word in map(str.lower, _WORD.findall(name)):
        glued = _GLUED.fullmatch(word)
        words += glued.groups() if glued else [word]
    return tuple(words)


def bare(header: str) -> str:
    """Return a header without a tracker's prefix: `seed` for `params.seed` and `config/seed`."""
    prefix = _SETTING_PREFIX.match(header) or _RESULT_PREFIX.match(header)
    return header[prefix.end() :] or header if prefix else header


def columns_called(name: str, headers: Iterable[str]) -> list[str]:
    """Return the headers that a user may mean by a name: the best matches, if there are any."""
    headers = list(headers)
    if name in headers:
        return [name]
    alike = [header for header in headers if plain(header) == plain(name)]
    return alike or [header for header in headers if plain(bare(header)) == plain(name)]


def columns_matching(pattern: str, headers: Iterable[str]) -> dict[str, str]:
    """Return the headers that fit a name with a `*` in it, each with what stands for the `*`."""
    headers = list(headers)
    if "*" not in pattern or pattern in headers:
        return dict.fromkeys(columns_called(pattern, headers), "")
    fits = re.compile("(.+)".join(map(re.escape, pattern.split("*", 1))))
    matches = {header: fits.fullmatch(header) or fits.fullmatch(bare(header)) for header in headers}
    return {header: match[1] for header, match in matches.items() if match}


def usual_columns(role: str, headers: Iterable[str]) -> list[list[str]]:
    """Return the headers that usually play a role, by name. Those without a prefix come first."""
    headers = sorted(headers, key=lambda header: bare(header) != header)
    by_name = [
        [header for header in headers if plain(bare(header)) == plain(name)]
        for name in USUAL_NAMES[role].split()
    ]
    return [alike for alike in by_name if alike]


def split_in(name: str) -> str | None:
    """Return the split that a name speaks of, if it is clear."""
    words = set(words_of(name))
    splits = [split for split, known in _SPLIT_WORDS.items() if words & set(known.split())]
    if splits == [OOD_TEST] and words & _IN_DOMAIN_WORDS:
        return ID_TEST
    return splits[0] if len(splits) == 1 else None


def meaning_of(name: str) -> Meaning | None:
    """Return the metric that a name speaks of, or None if it has none, or two that disagree."""
    words = words_of(name.partition("@")[0])
    if "at" in words:  # `tpr_at_1_fpr` is a tpr.
        words = words[: words.index("at")]
    found = [_MEANINGS.get(word) or _MEANINGS.get(word.rstrip("0123456789")) for word in words]
    if "entropy" in words and "cross" in words:
        found.append(_MEANINGS["loss"])
    meanings = [meaning for meaning in found if meaning]
    if not meanings and {"top1", "top5"}.intersection(words):
        return _MEANINGS["accuracy"]
    if len({meaning.lower_is_better for meaning in meanings}) != 1:
        return None
    meaning = meanings[-1]
    if _OF_A_QUANTITY.intersection(words):
        meaning = meaning._replace(unit="own")
    if _NEGATED.intersection(words):
        meaning = Meaning(f"negative {meaning.metric}", not meaning.lower_is_better, "own")
    return meaning


def has_opposite_metrics(name: str) -> bool:
    """Return whether a name, such as `loss_acc`, points in both directions."""
    return meaning_of(name) is None and any(map(meaning_of, words_of(name)))


def is_about_a_split(name: str) -> bool:
    return _ends_in(name, _ABOUT_A_SPLIT)


def is_named_as_setting(name: str) -> bool:
    return _ends_in(name, _SET) and words_of(name)[-2:-1] not in [("error",), ("success",)]


def is_marked_as_setting(header: str) -> bool:
    return _SETTING_PREFIX.match(header) is not None


def is_about_the_run(name: str) -> bool:
    """Return whether a name is that of a time, a state, a path or the like."""
    if {"datetime", "date", "runtime", "duration"}.intersection(words_of(name)):
        return True
    return _ends_in(name, _MEASURED) or _is_bookkeeping(name)


def is_measurement(header: str, is_numeric: bool) -> bool:
    """Return whether a column says how a run went, or names it, and so is no parameter."""
    if is_marked_as_setting(header):
        return _is_bookkeeping(header)
    is_a_repeat = header.endswith(" (2)")  # MLflow's CSV has the parameter first, then the metric.
    if bare(header) != header or is_a_repeat or is_about_the_run(header):
        return True
    words = words_of(header)
    if not is_numeric or not words or is_about_a_split(header) or is_named_as_setting(header):
        return False
    is_of_a_held_out_split = split_in(header) not in (None, TRAIN)
    has_metric = meaning_of(words[-1]) or (split_in(header) and meaning_of(header))
    return bool(is_of_a_held_out_split or has_metric or words[0] == "best")


def _is_bookkeeping(header: str) -> bool:
    return _ends_in(header, _BOOKKEEPING) or plain(bare(header)) in _NAMES_OF_RUNS


def _ends_in(name: str, endings: str) -> bool:
    words = words_of(name)
    return bool(words) and words[-1] in endings.split()
