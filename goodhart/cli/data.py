"""The commands for data sets: `prepare`, `inspect` and `splits`."""

import goodhart
from goodhart.cli.declaring import Options, command_for
from goodhart.cli.output import TextOrJson, print_json
from study.options import as_place


@command_for(goodhart.prepare)
def prepare(options: Options) -> None:
    from vqa_data.dataset import DataSet

    data = DataSet(goodhart.prepare(**options))
    manifest = data.manifest
    sizes = ", ".join(f"{split} {size:,}" for split, size in manifest.sizes.items())
    print(f"{options['out']}: {manifest.description}")
    print(f"{sizes}; {len(data.vocabulary.answers):,} candidate answers")
    for kind, subsets in (("Slices", manifest.slices), ("Pairs", manifest.pairs)):
        if subsets:
            print(f"{kind}: {', '.join(f'{name} of {split}' for name, split in subsets.items())}")
    if manifest.scoring_only:
        print(
            "For scoring only. To train on it, prepare it with --features, --objects or --images."
        )
    if manifest.skipped:
        listing = as_place(options.get("sealed", data.place / "sealed")) / "skipped.txt"
        print(f"Skipped {manifest.skipped:,} damaged rows; {listing} lists them.")


@command_for(goodhart.inspect)
def inspect(options: Options, format: TextOrJson = "text") -> None:
    from goodhart.cli.inspection import as_json, print_inspection
    from vqa_data.dataset import DataSet

    inspection = goodhart.inspect(**options)
    data = DataSet(as_place(options["data"]))
    if format == "json":
        print_json(as_json(data, inspection))
    else:
        print_inspection(data, inspection)


@command_for(goodhart.splits)
def splits(options: Options) -> None:
    for path in goodhart.splits(**options):
        print(path)
