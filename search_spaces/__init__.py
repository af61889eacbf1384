"""The keys of a VQA study file, a search space for each built-in method, and the presets."""
