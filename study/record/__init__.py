"""All that is known of a study: the tables in `record.py`, and the files that they are read from.

A study is stored as facts (`facts.py`), each in a file that never changes (`log.py`), under two
roots (`open_root.py` and `sighted_root.py`). `stored.py` opens both, and makes the tables.
"""
