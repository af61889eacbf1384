"""A document in each format. Whatever a user wrote stays text in all of them."""
