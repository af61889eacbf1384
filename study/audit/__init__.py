"""Selection rules, the gap, checks and verdicts, as functions of a record. Start at `study.py`."""
