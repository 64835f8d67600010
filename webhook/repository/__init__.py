"""Reading a repository: its revisions, their sources, and what those give a cluster. It knows no rule.

`read.py` takes each source through `discover`, `render` and `parse`. What comes out is frozen.
"""
