"""The tables, the figure and the paragraph that an author puts into a paper."""
