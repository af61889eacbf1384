"""The models that methods train."""
