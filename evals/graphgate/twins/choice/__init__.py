"""Chooses which twin, and which of its variants, to run next for a change.

catalogue.py    the shipped variants that can be chosen, and what each costs
survey.py       what the records and SGLang's registry say of one change, read once
situation.py    a pick, what has been tried, and all that a strategy may look at
strategies.py   the ways to choose, in order. Each is a pure function of the situation
covering.py     the cheapest variants that meet some needs
mentions.py     the guesses from a change's words, which words.py reads

suite_reach.py answers the reverse: which variants of a given suite run a file.
"""
