"""Whether a study's record is whole, and agrees with itself and with the data. Nothing here writes."""
