"""These modules read the files that users bring, and name the file and place of any fault."""
