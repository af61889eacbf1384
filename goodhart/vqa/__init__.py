"""What is particular to visual question answering, in the forms that the engine takes it in."""
