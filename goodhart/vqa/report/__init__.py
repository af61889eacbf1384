"""The tables and figures that only a VQA study has."""
