from study.execution.retries import Retries


def lose(retries, times):
    """A worker that never said where it was counts as lost with its machine."""
    outcomes = []
    for _ in range(times):
        retries.worker_died("trial", node=None)
        outcomes.append(retries.decided()["trial"])
    return outcomes


def test_lost_machines_fail_only_a_trial_that_gets_nowhere():
    retries = Retries(allowed=0)
    for epoch in (1, 2):
        assert lose(retries, 9) == [None] * 9
        retries.epoch_ended("trial", epoch)
    assert lose(retries, 9) == [None] * 9
    retries.epoch_ended("trial", 2)  # Reported again on resuming, which is no progress.
    assert "10 times in a row" in lose(retries, 1)[0]
