"""All probes' requests: named, fixed sets of cases, and those that are generated from a seed."""
