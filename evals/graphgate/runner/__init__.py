"""The one runner, behind both the command line and the test mixins."""
