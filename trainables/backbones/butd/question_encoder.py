"""A GRU that skips padding and reads each distinct beginning of a question once."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.backbones.products import linear
from trainables.data.batch import send
from trainables.data.questions import PAD, SPECIAL_TOKENS, Indices
from trainables.settings import ModelSettings


class QuestionEncoder(nn.Module):
    def __init__(self, settings: ModelSettings, words: int, vectors: Tensor | None) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, settings.embedding if vectors is None else vectors.shape[1], PAD)
        if vectors is not None:
            self.embedding.weight.detach().copy_(F.pad(vectors, (0, 0, SPECIAL_TOKENS, 0)))
        self.dropout = nn.Dropout(settings.embedding_dropout)
        self.gru = nn.GRUCell(self.embedding.embedding_dim, settings.hidden)

    def forward(self, tokens: Indices, embedded: Tensor | None = None) -> Tensor:
        """Each question's last state. `embedded`, B × T × E, replaces the embeddings of the tokens."""
        device = self.gru.weight_ih.device
        # Questions that begin alike have the same states there, unless their inputs differ after all.
        share = embedded is None and not (self.training and self.dropout.p)
        tree = _PrefixTree(tokens, share)
        if embedded is None:
            inputs = self.embedding(send(tokens.ravel()[tree.positions], device))
        else:
            inputs = embedded.flatten(0, 1).index_select(0, send(tree.positions, device))
        from_words = linear(self.dropout(inputs), self.gru.weight_ih, self.gru.bias_ih).split(tree.sizes)

        states = [_gru_step(from_words[0], self.gru.bias_hh[None], inputs.new_zeros(()))]
        for from_word, (parents, parent_of) in zip(from_words[1:], tree.links(device), strict=True):
            before = states[-1].index_select(0, parents)
            from_state = linear(before, self.gru.weight_hh, self.gru.bias_hh).index_select(0, parent_of)
            states.append(_gru_step(from_word, from_state, before.index_select(0, parent_of)))
        return torch.cat(states).index_select(0, send(tree.last, device))


def _gru_step(from_word: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
    word, recurrent = from_word.chunk(3, dim=1), from_state.chunk(3, dim=1)
    reset, keep = (word[0] + recurrent[0]).sigmoid(), (word[1] + recurrent[1]).sigmoid()
    new = torch.addcmul(word[2], reset, recurrent[2]).tanh()
    return torch.addcmul(new, keep, state - new)


class _PrefixTree:
    """Level t has a node for each distinct sequence of t + 1 first tokens or, unshared, for each question."""

    def __init__(self, tokens: Indices, share: bool) -> None:
        count, width = tokens.shape
        node, self.last = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self.sizes: list[int] = []
        self._links: list[Indices] = []
        positions = []
        for step in range(int((tokens != PAD).sum(axis=1).max())):
            alive = np.flatnonzero(tokens[:, step] != PAD)
            keys = node[alive] << 32 | tokens[alive, step] if share else alive
            _, first, child = np.unique(keys, return_index=True, return_inverse=True)
            if step:
                self._links += np.unique(node[alive[first]], return_inverse=True)
            node[alive], self.last[alive] = child, sum(self.sizes) + child
            positions.append(alive[first] * width + step)
            self.sizes.append(len(first))
        self.positions = np.concatenate(positions)  # Of each node's token, in the flattened tokens.

    def links(self, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
        """For each level after the first: the nodes above that have children, and each node's among those."""
        parts = send(np.concatenate([np.zeros(0, np.int64), *self._links]), device)
        links = parts.split([len(link) for link in self._links]) if self._links else ()
        return zip(links[::2], links[1::2], strict=True)
