"""The studies behind the docs.

`run` trains them, `keep` copies their scores here, and `tables` writes them up.
"""
