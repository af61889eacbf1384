"""Count, without a GPU, the calls that a dense forward and backward pass would make to one.

The data has the papers' size.

python -m benchmarks.launches [--json] [--model updn] [--method hint]
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from benchmarks.synthetic import paper_sized
from search_spaces.catalog import builtin_methods
from trainables.backbones.butd import question_encoder
from trainables.data.training_data import TrainingData
from trainables.methods import CuedMethod, Method
from trainables.methods.shared.lookup import load_method
from trainables.settings import MODELS, ModelSettings
from trainables.training.tracing import Trace
from trainables.training.trainer import Trainer

_aten = torch.ops.aten
_NO_KERNEL = {
    _aten._unsafe_view,
    _aten.empty,
    _aten.empty_like,
    _aten.empty_strided,
    _aten.new_empty,
}


class _OneCall(torch.autograd.Function):
    """This replaces the recurrence with one call each way, as cuDNN's GRU would be counted."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, *weights: Tensor) -> Tensor:
        context.inputs = inputs, *weights
        return inputs.new_zeros(len(inputs) + 1, inputs.shape[1], weights[1].shape[1])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        inputs, *weights = context.inputs
        # Filling the first gradient is the one call. Allocating the others launches no kernel.
        return torch.zeros_like(inputs), *map(torch.empty_like, weights)


def count(
    method: type[Method], settings: ModelSettings, data: TrainingData
) -> dict[str, int | bool]:
    """Count a method's calls in a trial's last epoch, when every term of its loss is on.

    `data` must be on the meta device.
    """
    given = {"cue_set": "attention"} if issubclass(method, CuedMethod) else {}
    trainer = Trainer(method, method.resolve(given, settings), settings, data, seed=0, epochs=4)
    traces = list(_trace_passes(trainer))
    with patch.object(question_encoder, "recurrence", _OneCall.apply):
        traces_without_recurrence = list(_trace_passes(trainer))
    return {
        "calls": max(_launches(trace) for trace in traces_without_recurrence),
        "static": all(trace.calls == traces[0].calls for trace in traces),
        "transfers": max(len(trace.transfers) for trace in traces),
        "calls_with_recurrence": max(_launches(trace) for trace in traces),
    }


def _trace_passes(trainer: Trainer) -> Iterator[Trace]:
    """Trace three batches, each from gathering it to its gradients."""
    trainer.start_epoch(4)
    data = trainer.data
    method = trainer.method
    table = data.on_device(data.train)
    rng = np.random.default_rng(0)
    cuts = [rng.permutation(len(data.train))[: method.params.batch_size] for _ in range(4)]
    for number, (cut, (index,)) in enumerate(zip(cuts, table.inputs(cuts), strict=True)):
        method.progress = number / len(cuts)
        inputs = (index.clone(),)
        with Trace(data.device) as trace:
            for loss in method.losses(trainer.model, table.batch(inputs, cut)):
                trainer.modules.zero_grad()
                loss.backward(inputs=list(trainer.modules.parameters()))
        # The first pass is left out, since it creates whatever is created on first use.
        if number > 0:
            yield trace


def _launches(trace: Trace) -> int:
    """Count the calls that launch a kernel."""
    operators = [call.operator for call in trace.calls if not call.operator.is_view]
    return sum(operator.overloadpacket not in _NO_KERNEL for operator in operators)


def _methods_that_train() -> dict[str, type[Method]]:
    methods = {name: load_method(space.method) for name, space in builtin_methods().items()}
    return {name: method for name, method in methods.items() if method.trains}


def main() -> None:
    methods = _methods_that_train()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--model", choices=["butd", "updn"], default="butd")
    parser.add_argument("--method", choices=list(methods), action="append")
    options = parser.parse_args()

    settings = MODELS[options.model]
    names = options.method or list(methods)
    with tempfile.TemporaryDirectory() as scratch:
        dataset = paper_sized(Path(scratch), 128, 4000)
        data = TrainingData(dataset, settings.tokeniser, device=torch.device("meta"))
        counts = {name: count(methods[name], settings, data) for name in names}

    if options.json:
        print(json.dumps(counts))
        return
    print(f"{'method':22}{'calls':>6}{'static':>8}{'transfers':>11}{'with recurrence':>17}")
    for name, row in counts.items():
        print(
            f"{name:22}{row['calls']:6}{row['static']!s:>8}"
            f"{row['transfers']:11}{row['calls_with_recurrence']:17}"
        )


if __name__ == "__main__":
    main()
