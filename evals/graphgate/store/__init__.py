"""The run folder: what is written as a run goes, and how it is read back."""
