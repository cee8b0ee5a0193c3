"""What `endpoints` needs to know of a variant's flags and build."""

from graphgate.engine.settings import PARSERS, Settings
from graphgate.store.variant_folder import VariantFolder

_OF_THE_INTERFACE = (*PARSERS, "chat-template", "default-chat-template-kwargs")


def has_its_own_interface(variant: VariantFolder) -> bool:
    """Say whether a variant is the baseline, or puts prompts and replies otherwise than that."""
    settings = variant.manifest.settings
    of_baseline = settings.variants[settings.baseline].args
    ours = variant.variant.args
    differs = any(ours.get(flag) != of_baseline.get(flag) for flag in _OF_THE_INTERFACE)
    return variant.is_baseline or differs


def has_a_parser(variant: VariantFolder) -> bool:
    flags = Settings(variant.variant.args)
    return any(flags.text(parser) for parser in PARSERS)
