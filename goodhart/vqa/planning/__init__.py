"""From a VQA study file and its data set to a checked plan. `request.py` is the way in."""
