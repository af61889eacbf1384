"""BUTD reads a question with a GRU that skips padding.

In the compact layout, questions that begin with the same words share the work on those words.
"""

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
        """Return the GRU's state after each question's last word.

        If `embedded`, B × T × E, is given, it is read in place of the tokens' embeddings.
        """
        if self.dense:
            return self._read_every_position(tokens, embedded)
        return self._read_by_prefix(tokens, embedded)

    def _read_every_position(self, tokens: Tensor, embedded: Tensor | None) -> Tensor:
        inputs = self.embedding(tokens.T) if embedded is None else embedded.transpose(0, 1)
        states = recurrence(self.dropout(inputs), *self.gru.parameters())
        lengths = (tokens != PAD).sum(dim=1)
        last_steps = lengths[None, :, None].expand(1, *states.shape[1:])
        return states.gather(0, last_steps).squeeze(0)

    def _read_by_prefix(self, tokens: Tensor, embedded: Tensor | None) -> Tensor:
        # Questions that begin alike have the same states there, unless dropout or given embeddings
        # make their inputs differ.
        has_dropout = self.training and self.dropout.p > 0
        tree = _PrefixTree(tokens.numpy(), share=embedded is None and not has_dropout)
        if embedded is None:
            inputs = self.embedding(tokens.flatten().index_select(0, tree.positions))
        else:
            inputs = embedded.flatten(0, 1).index_select(0, tree.positions)
        from_all_words = linear(self.dropout(inputs), self.gru.weight_ih, self.gru.bias_ih)
        from_words = from_all_words.split(tree.sizes)

        # The state starts at zero, so only the bias is left of its term in the first step.
        states = [_gru_step(from_words[0], self.gru.bias_hh[None], inputs.new_zeros(()))]
        for from_word, (parents, parent_of) in zip(from_words[1:], tree.links, strict=True):
            parent_states = states[-1].index_select(0, parents)
            from_parents = linear(parent_states, self.gru.weight_hh, self.gru.bias_hh)
            from_state = from_parents.index_select(0, parent_of)
            state = parent_states.index_select(0, parent_of)
            states.append(_gru_step(from_word, from_state, state))
        return torch.cat(states).index_select(0, tree.last_nodes)


def recurrence(inputs: Tensor, *weights: Tensor) -> Tensor:
    """Run a GRU over T × B × E inputs, and return its states after 0 to T steps.

    It uses the kernel of `nn.GRUCell`, which is fused on CUDA. cuDNN's GRU has no second
    derivative, which a method that differentiates by the words may need.
    """
    device = inputs.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        # A graph cannot use autocast's cache, and without it the weights would be cast again for
        # every word.
        dtype = torch.get_autocast_dtype(device)
        inputs = inputs.to(dtype)
        weights = tuple(weight.to(dtype) for weight in weights)
    batch_size = inputs.shape[1]
    hidden = weights[1].shape[1]
    states = [inputs.new_zeros(batch_size, hidden)]
    for words in inputs:
        states.append(torch.gru_cell(words, states[-1], *weights))
    return torch.stack(states)


def _gru_step(from_word: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
    """Return a GRU's next state, given the linear terms of its input and of its state."""
    word_reset, word_keep, word_new = from_word.chunk(3, dim=1)
    state_reset, state_keep, state_new = from_state.chunk(3, dim=1)
    reset = (word_reset + state_reset).sigmoid()
    keep = (word_keep + state_keep).sigmoid()
    new = torch.addcmul(word_new, reset, state_new).tanh()
    return torch.addcmul(new, keep, state - new)


class _PrefixTree:
    """The tree arranges a batch's questions by the tokens that they begin with.

    Level t has a node for each distinct sequence of t + 1 first tokens. Without `share`, it has one
    for each question of that length or more.

    Attributes:
        sizes: The number of nodes on each level.
        links: For each level after the first, the nodes of the level above that have children, and
            for each node of this level, the place of its parent among those.
        positions: The place of each node's token in the flattened tokens.
        last_nodes: Each question's last node, counted through all levels.
    """

    def __init__(self, tokens: Indices, share: bool) -> None:
        question_count, width = tokens.shape
        longest = int((tokens != PAD).sum(axis=1).max())
        current_nodes = np.zeros(question_count, np.int64)  # Each is counted within its level.
        last_nodes = np.zeros(question_count, np.int64)
        positions = []
        self.sizes: list[int] = []
        self.links: list[tuple[Tensor, Tensor]] = []

        for level in range(longest):
            unfinished = np.flatnonzero(tokens[:, level] != PAD)
            if share:
                # One number stands for the pair of the parent node and the next token.
                keys = (current_nodes[unfinished] << 32) | tokens[unfinished, level]
            else:
                keys = unfinished
            _, first_with_key, new_nodes = np.unique(keys, return_index=True, return_inverse=True)
            representatives = unfinished[first_with_key]  # One question for each new node.
            if level > 0:
                parents, parent_of = np.unique(current_nodes[representatives], return_inverse=True)
                self.links.append((torch.from_numpy(parents), torch.from_numpy(parent_of)))
            current_nodes[unfinished] = new_nodes
            last_nodes[unfinished] = sum(self.sizes) + new_nodes
            positions.append(representatives * width + level)
            self.sizes.append(len(representatives))

        self.positions = torch.from_numpy(np.concatenate(positions))
        self.last_nodes = torch.from_numpy(last_nodes)
