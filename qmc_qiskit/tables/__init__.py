"""Tables, read so that no value is silently changed.

`cells` is the one parser of a column, whether it comes from a file (`reading`) or from a data frame
(`frames`). `selection` chooses a file's features and labels, and `writing` writes results.

Nothing is imported here, because plain arrays and images need neither pandas nor Arrow.
"""
