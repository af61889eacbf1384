from trainables.methods.shared.base import Method


class Baseline(Method):
    """The backbone alone (Anderson et al., 2018)."""
