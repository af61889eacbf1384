"""A GRU that skips padding. In the compact layout it reads each distinct beginning of a question once."""

import numpy as np
import torch
from torch import Tensor, nn

from trainables.backbones.layers import word_embedding
from trainables.backbones.products import linear
from trainables.data.questions import PAD, Indices
from trainables.data.training_data import TrainingData
from trainables.settings import ButdSettings


class QuestionEncoder(nn.Module):
    def __init__(self, settings: ButdSettings, data: TrainingData) -> None:
        super().__init__()
        self.embedding = word_embedding(data, settings.embedding)
        self.dropout = nn.Dropout(settings.embedding_dropout)
        self.gru = nn.GRUCell(self.embedding.embedding_dim, settings.hidden)
        self.dense = data.dense

    def forward(self, tokens: Tensor, embedded: Tensor | None = None) -> Tensor:
        """Each question's last state. `embedded`, B × T × E, replaces the embeddings of the tokens."""
        return (self._every_position if self.dense else self._by_prefix)(tokens, embedded)

    def _every_position(self, tokens: Tensor, embedded: Tensor | None) -> Tensor:
        inputs = self.dropout(
            self.embedding(tokens.T) if embedded is None else embedded.transpose(0, 1)
        )
        states = recurrence(inputs, *self.gru.parameters())
        lengths = (tokens != PAD).sum(dim=1)
        return states.gather(0, lengths[None, :, None].expand(1, *states.shape[1:])).squeeze(0)

    def _by_prefix(self, tokens: Tensor, embedded: Tensor | None) -> Tensor:
        # Questions that begin alike have the same states there, unless their inputs differ after all.
        share = embedded is None and not (self.training and self.dropout.p)
        tree = _PrefixTree(tokens.numpy(), share)
        if embedded is None:
            inputs = self.embedding(tokens.flatten().index_select(0, tree.positions))
        else:
            inputs = embedded.flatten(0, 1).index_select(0, tree.positions)
        from_words = linear(self.dropout(inputs), self.gru.weight_ih, self.gru.bias_ih).split(
            tree.sizes
        )

        states = [_gru_step(from_words[0], self.gru.bias_hh[None], inputs.new_zeros(()))]
        for from_word, (parents, parent_of) in zip(from_words[1:], tree.links, strict=True):
            before = states[-1].index_select(0, parents)
            from_state = linear(before, self.gru.weight_hh, self.gru.bias_hh).index_select(
                0, parent_of
            )
            states.append(_gru_step(from_word, from_state, before.index_select(0, parent_of)))
        return torch.cat(states).index_select(0, tree.last)


def recurrence(inputs: Tensor, *weights: Tensor) -> Tensor:
    """The states after 0 to T of the T × B × E inputs, by `nn.GRUCell`'s kernel, which is fused on CUDA.

    cuDNN's GRU has no second derivative, which a method that differentiates by the words may need.
    """
    device = inputs.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        # Without its cache, which a graph cannot use, autocast would cast the weights anew for every word.
        dtype = torch.get_autocast_dtype(device)
        inputs, weights = inputs.to(dtype), tuple(weight.to(dtype) for weight in weights)
    states = [inputs.new_zeros(inputs.shape[1], weights[1].shape[1])]
    for words in inputs:
        states.append(torch.gru_cell(words, states[-1], *weights))
    return torch.stack(states)


def _gru_step(from_word: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
    word, recurrent = from_word.chunk(3, dim=1), from_state.chunk(3, dim=1)
    reset, keep = (word[0] + recurrent[0]).sigmoid(), (word[1] + recurrent[1]).sigmoid()
    new = torch.addcmul(word[2], reset, recurrent[2]).tanh()
    return torch.addcmul(new, keep, state - new)


class _PrefixTree:
    """Level t has a node for each distinct sequence of t + 1 first tokens or, unshared, for each question."""

    def __init__(self, tokens: Indices, share: bool) -> None:
        count, width = tokens.shape
        node, last = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self.sizes: list[int] = []
        # For each level after the first: the nodes above that have children, and each node's among those.
        self.links: list[tuple[Tensor, Tensor]] = []
        positions = []
        for step in range(int((tokens != PAD).sum(axis=1).max())):
            alive = np.flatnonzero(tokens[:, step] != PAD)
            keys = node[alive] << 32 | tokens[alive, step] if share else alive
            _, first, child = np.unique(keys, return_index=True, return_inverse=True)
            if step:
                parents, parent_of = np.unique(node[alive[first]], return_inverse=True)
                self.links.append((torch.from_numpy(parents), torch.from_numpy(parent_of)))
            node[alive], last[alive] = child, sum(self.sizes) + child
            positions.append(alive[first] * width + step)
            self.sizes.append(len(first))
        self.positions = torch.from_numpy(
            np.concatenate(positions)
        )  # Of each node's token, in the flattened tokens.
        self.last = torch.from_numpy(last)
