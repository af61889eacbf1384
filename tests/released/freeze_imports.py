"""Freeze what a release stores and prints for imported runs.

This script imports nothing from the project, so it can drive any release:

    PYTHONPATH=RELEASE python tests/released/freeze_imports.py format-N-imported.zip

The archive holds made-up data only:

    data/                   A data set for scoring only, with the slice `counting`.
    studies/NAME/           Three imported studies.
    printed/NAME/           What the release printed for each, with only the picks and gaps of the
                            report. `extended.json` lists the trials after the further runs were
                            imported into a copy.
    printed/commands.json   The arguments that printed each of the other files there.
    inputs/NAME-more.csv    Further runs, which have not been imported.
    inputs/extensions.json  The arguments that import them, by study.

All arguments are for a command that runs at the top of the archive.
"""

import csv
import json
import random
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

IMAGES = 200
EPOCHS = (1, 2)
LADDER = [("baseline", None), ("debiased", 0), ("debiased", 1), ("debiased", 3)]

# Each kind of question has an answer type, and answers with the ways that a model may spell them.
KINDS = {
    "Is there a thing {}?": ("yes/no", {"yes": ["yes", "Yes."], "no": ["no", "No"]}),
    "How many things {}?": ("number", {"1": ["1", "one"], "2": ["2", "Two"], "3": ["3"]}),
    "What animal is thing {}?": ("other", {"dog": ["dog", "a dog"], "cat": ["cat"], "ox": ["ox"]}),
}
NEVER_RIGHT = "I cannot tell"


def goodhart(folder, arguments):
    command = [sys.executable, "-m", "study", *arguments.split()]
    return subprocess.check_output(command, cwd=folder)


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def prepare_data(folder, rng):
    """Prepare `data`, and return the questions of val and of the test sets, by split."""
    questions = {}
    for image in range(IMAGES):
        for wording, (answer_type, spellings) in KINDS.items():
            majority = rng.choice(list(spellings))
            votes = [majority] * 8 + rng.choices(list(spellings), k=2)
            question_id = len(questions)
            questions[question_id] = {
                "question_id": question_id,
                "image_id": image,
                "question": wording.format(question_id),
                "answer_type": answer_type,
                "multiple_choice_answer": majority,
                "answers": votes,
            }
    counting = [key for key, question in questions.items() if question["answer_type"] == "number"]
    write_json(folder / "sources/questions.json", list(questions.values()))
    write_json(folder / "sources/counting.json", counting)
    goodhart(
        folder,
        "prepare data --questions sources/questions.json --shift 0.5 "
        "--slice ood_test.counting=sources/counting.json",
    )

    goodhart(folder, "splits data sources/splits")
    by_split = {}
    for split in ("val", "id_test", "ood_test"):
        listed = json.loads((folder / f"sources/splits/{split}_questions.json").read_text())
        by_split[split] = [questions[int(row["question_id"])] for row in listed["questions"]]
    return by_split


def ladder_runs(seed):
    """Return a row for each checkpoint of a seed's baseline and ladder, without any scores."""
    rows = []
    for method, strength in LADDER:
        trial = f"{method}-{seed}" if strength is None else f"{method}-{seed}-at-{strength}"
        for epoch in EPOCHS:
            run = {"method": method, "trial": trial, "seed": seed}
            rows.append(run | {"epoch": epoch, "strength": strength})
    return rows


def learning_rate_runs(seed):
    """Return the same for two methods that try two learning rates. Trials' names are not unique."""
    rows = []
    for method in ("erm", "reweighted"):
        for number, learning_rate in enumerate((0.1, 0.01)):
            for epoch in EPOCHS:
                run = {"method": method, "trial": f"run{number}", "seed": seed}
                rows.append(run | {"epoch": epoch, "lr": learning_rate})
    return rows


def made_up_answer(question, accuracy, rng):
    """Return a model's answer in free text, which is right at least this often."""
    spellings_by_type = dict(KINDS.values())
    spellings = spellings_by_type[question["answer_type"]]
    if rng.random() < accuracy:
        return rng.choice(spellings[question["multiple_choice_answer"]])
    return rng.choice([*spellings, NEVER_RIGHT])


def write_predictions(table, runs, questions, rng):
    """Write a table of runs, and beside it a folder with each checkpoint's predictions."""
    val = questions["val"]
    # Each checkpoint is right on another number of val's questions, so that none tie.
    counts_on_val = rng.sample(range(len(val) // 2, len(val)), len(runs))

    rows = []
    for run, right_on_val in zip(runs, counts_on_val, strict=True):
        answers = {question["question_id"]: NEVER_RIGHT for question in val}
        for question in val[:right_on_val]:
            answers[question["question_id"]] = question["multiple_choice_answer"]

        strength = run["strength"] or 0
        accuracies = {"id_test": 0.6 - 0.08 * strength, "ood_test": 0.1 + 0.15 * strength}
        for split, accuracy in accuracies.items():
            for question in questions[split]:
                answers[question["question_id"]] = made_up_answer(question, accuracy, rng)

        name = f"{table.stem}/{run['trial']}-{run['epoch']}.json"
        predictions = [{"question_id": key, "answer": text} for key, text in answers.items()]
        write_json(table.parent / name, predictions)
        rows.append(run | {"predictions": name})
    write_table(table, rows)


def write_scores(table, runs, columns, rng):
    rows = []
    for run in runs:
        scores = {column: round(rng.uniform(30, 70), 2) for column in columns}
        rows.append(run | scores)
    write_table(table, rows)


def import_studies(folder, rng):
    """Import the three studies, and write the further runs of each."""
    sources = folder / "sources"
    inputs = folder / "inputs"
    questions = prepare_data(folder, rng)

    write_predictions(sources / "first.csv", ladder_runs(0), questions, rng)
    write_predictions(sources / "second.csv", ladder_runs(1), questions, rng)
    write_predictions(inputs / "predictions-more.csv", ladder_runs(2), questions, rng)
    goodhart(folder, "import studies/predictions --runs sources/first.csv --data data")
    goodhart(folder, "import studies/predictions --runs sources/second.csv")

    columns = ["val_all", "ood_test_all"]
    write_scores(
        sources / "scores.csv", learning_rate_runs(0) + learning_rate_runs(1), columns, rng
    )
    write_scores(inputs / "scores-more.csv", learning_rate_runs(2), columns, rng)
    goodhart(folder, "import studies/scores --runs sources/scores.csv --baseline erm")

    columns = ["val_all", "val_other", "id_test_all", "ood_test_all", "ood_test_other"]
    write_scores(sources / "by_type.csv", ladder_runs(0) + ladder_runs(1), columns, rng)
    write_scores(inputs / "scores_by_type-more.csv", ladder_runs(2), columns, rng)
    goodhart(folder, "import studies/scores_by_type --runs sources/by_type.csv")

    shutil.rmtree(sources)


def check_val_has_no_ties(trials):
    """Refuse a tie on val, since a pick would then also depend on how ties are settled."""
    scores = [(row["method"], row["seed"], round(row["val_all"], 3)) for row in trials]
    if len(set(scores)) < len(scores):
        raise SystemExit("Two checkpoints tie on val. Give the random generator another seed.")


def print_results(folder, names):
    commands = {"predictions/predict.json": "predict studies/predictions --method debiased"}
    for name in names:
        commands[f"{name}/trials.json"] = f"trials studies/{name} --format json"
        commands[f"{name}/report.json"] = f"report studies/{name} --format json"
    write_json(folder / "printed/commands.json", commands)

    for file_name, arguments in commands.items():
        printed = json.loads(goodhart(folder, arguments))
        if arguments.startswith("report"):
            printed = {"picks": printed["picks"], "gaps": printed["gaps"]}
        write_json(folder / "printed" / file_name, printed)


def print_extended_trials(folder, names):
    extensions = {name: f"import studies/{name} --runs inputs/{name}-more.csv" for name in names}
    write_json(folder / "inputs/extensions.json", extensions)

    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "copy"))
        for name, arguments in extensions.items():
            goodhart(copy, arguments)
            trials = json.loads(goodhart(copy, f"trials studies/{name} --format json"))
            check_val_has_no_ties(trials)
            write_json(folder / f"printed/{name}/extended.json", trials)


def freeze(folder):
    import_studies(folder, random.Random(0))
    names = sorted(path.name for path in (folder / "studies").iterdir() if path.is_dir())
    print_results(folder, names)
    print_extended_trials(folder, names)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        freeze(folder)
        with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(folder.rglob("*")):
                if path.is_file() and not path.name.endswith((".db", ".lock")):
                    archive.write(path, path.relative_to(folder))


if __name__ == "__main__":
    main()
