"""What a run with no suite must see of a change before it may pass, beyond its lines running.

demands.py     the records, which run.json holds, and demanding.py makes them
parts.py       splits a statement into conditions, branches and values
meaning.py     tells which of those the other side has too, with facts.py and definitions.py
paths.py       finds the tests that guard other statements than before
reads.py       demands that what is assigned is read, with readers.py and entries.py
removals.py    demands that what was deleted ran on the other build
"""
