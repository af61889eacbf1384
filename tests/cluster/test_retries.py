from study.execution.retries import Retries


def lose(retries, times):
    """Let workers die before they say where they are, which counts as a lost machine."""
    outcomes = []
    for _ in range(times):
        retries.worker_died("trial", node=None)
        outcomes.append(retries.decided()["trial"])
    return outcomes


def test_lost_machines_fail_only_a_trial_that_gets_nowhere():
    retries = Retries(allowed=0)
    assert lose(retries, 9) == [None] * 9

    retries.made_progress("trial")

    assert lose(retries, 9) == [None] * 9
    assert "10 times in a row" in lose(retries, 1)[0]
