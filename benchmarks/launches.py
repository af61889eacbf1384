"""What one dense forward and backward pass asks of a GPU at the papers' size, counted without one.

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
    """In place of the recurrence: one kernel forward and one back, as cuDNN's GRU would be counted."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, *weights: Tensor) -> Tensor:
        context.inputs = inputs, *weights
        return inputs.new_zeros(len(inputs) + 1, inputs.shape[1], weights[1].shape[1])

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, ...]:
        return torch.zeros_like(context.inputs[0]), *map(torch.empty_like, context.inputs[1:])


def count(
    method: type[Method], settings: ModelSettings, data: TrainingData
) -> dict[str, int | bool]:
    """In a trial's last epoch, when every term of the loss is on. `data` is on the meta device."""
    params = method.resolve(
        {"cue_set": "attention"} if issubclass(method, CuedMethod) else {}, settings
    )
    trainer = Trainer(method, params, settings, data, seed=0, epochs=4)
    traces = list(_passes(trainer))
    with patch.object(question_encoder, "recurrence", _OneCall.apply):
        folded = list(_passes(trainer))
    return {
        "calls": max(map(_launches, folded)),
        "static": all(trace.calls == traces[0].calls for trace in traces),
        "transfers": max(len(trace.transfers) for trace in traces),
        "calls_with_recurrence": max(map(_launches, traces)),
    }


def _passes(trainer: Trainer) -> Iterator[Trace]:
    """Of three batches, each from gathering it to its gradients."""
    trainer.start_epoch(4)
    data, method = trainer.data, trainer.method
    table, rng = data.on_device(data.train), np.random.default_rng(0)
    cuts = [rng.permutation(len(data.train))[: method.params.batch_size] for _ in range(4)]
    for done, (cut, (index,)) in enumerate(zip(cuts, table.inputs(cuts), strict=True)):
        method.progress, inputs = done / len(cuts), (index.clone(),)
        with Trace(data.device) as trace:
            for loss in method.losses(trainer.model, table.batch(inputs, cut)):
                trainer.modules.zero_grad()
                loss.backward(inputs=list(trainer.modules.parameters()))
        if done:  # The first makes what is made on first use.
            yield trace


def _launches(trace: Trace) -> int:
    return sum(
        not call.operator.is_view and call.operator.overloadpacket not in _NO_KERNEL
        for call in trace.calls
    )


def main() -> None:
    methods = {
        name: kind
        for name, space in builtin_methods().items()
        if (kind := load_method(space.method)).trains
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--model", choices=["butd", "updn"], default="butd")
    parser.add_argument("--method", choices=list(methods), action="append")
    options = parser.parse_args()
    settings = MODELS[options.model]
    with tempfile.TemporaryDirectory() as scratch:
        data = TrainingData(
            paper_sized(Path(scratch), 128, 4000), settings.tokeniser, device=torch.device("meta")
        )
        counts = {name: count(methods[name], settings, data) for name in options.method or methods}
    if options.json:
        print(json.dumps(counts))
        return
    print(f"{'method':22}{'calls':>6}{'static':>8}{'transfers':>11}{'with recurrence':>17}")
    for name, found in counts.items():
        print("{:22}{:6}{!s:>8}{:11}{:17}".format(name, *found.values()))


if __name__ == "__main__":
    main()
