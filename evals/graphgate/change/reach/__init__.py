"""Each variant's reach: which of SGLang's code it ran when it was recorded, on one release.

    recording.py   turns a server's marks into a record
    keys.py        names functions and statements, so that a record holds for other releases too
    text.py        writes and reads a record, and folder.py keeps them in configs/reach/
    index.py       answers who runs a function or a file, from all the records
    forecast.py    says which variants should run each statement of a changed file

The records only guide the choice of twins. What really ran is recorded in each run.
"""
