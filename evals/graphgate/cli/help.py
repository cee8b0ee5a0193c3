"""How `--help` looks: commands and options in groups, the everyday ones first."""

from typing import Any

# The panels of commands.
EVERYDAY = "Every day"
CAUSE = "Find the cause"
RESULTS = "Read results"
SET_UP = "Set up"

# The panels of options. Those that are in none of these come first.
_PANELS = {
    "What to ask": ("examples", "evals", "probes", "model", "overrides"),
    "Which SGLang, and what to compare it with": ("engine", "repo", "reference", "reference_model"),
    "Time": ("deadline", "fast", "max_launches"),
    "Output": ("as_json", "as_csv", "quiet"),
}
_MANY = 8  # parameters. Fewer read well as one list
# What is shown for the value of each option.
_VALUES = {
    "DIR": ("out", "repo"),
    "FILE": ("reference", "to", "changed_file"),
    "URL": ("base_url",),
    "TIME": ("deadline",),
    "N": ("examples", "repeats", "max_launches", "gpus", "nodes"),
    "NAME": ("variants", "variant", "evals", "model", "reference_model", "base"),
    "NAMES": ("probes",),
    "VERSION": ("sglang_version",),
}


def tidy(command: Any) -> None:
    """Group the options of a command and of its subcommands, and name their values.

    Typer would show each value as its Python type, and a switch as `<bool>`.
    """
    for option in command.params:
        if option.param_type_name != "option":
            continue
        for shown, names in _VALUES.items():
            if option.name in names:
                option.metavar = shown
        for panel, names in _PANELS.items():
            if option.name in names and len(command.params) >= _MANY:
                option.rich_help_panel = panel
        if option.is_flag:
            option.metavar = ""
    help_option = command.get_help_option(command.context_class(command))
    if help_option:
        help_option.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        tidy(subcommand)
