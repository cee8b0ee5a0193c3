"""Chooses which twin, and which of its variants, to run next for a change.

catalogue.py    the shipped variants that can be chosen, and what each costs
survey.py       what the records and SGLang's registry say of one change, read once
situation.py    a pick, what has been tried, and all that a strategy may look at
strategies.py   the ways to choose, in order. Each is a pure function of the situation
covering.py     the cheapest variants that meet some needs

Steering goes from some untested code to a variant that should test it:

guards.py       the conditions on the way to it, in its function and its callers
wishes.py       what the names in a condition must be, and the knobs behind them
steering.py     the shipped variant that comes nearest to those settings
turning.py      that variant with the settings that it lacks, or why it can't have them
codebase.py     the files of one build, for these to read

suite_reach.py answers the reverse: which variants of a given suite run a file.
"""
