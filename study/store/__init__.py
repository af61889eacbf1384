"""The only code that knows a study folder's paths and formats."""
