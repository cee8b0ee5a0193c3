"""The sizes, in tokens, that probes are aimed at: a live server's, and a variant's own."""

from dataclasses import dataclass, replace
from typing import Any

from graphgate.engine.server_info import ServerInfo
from graphgate.engine.settings import Settings
from graphgate.store.variant_folder import VariantFolder


@dataclass(frozen=True)
class Sizes:
    plain: int  # the shortest prompt with one image
    image: int
    chunk: int  # 0 without chunked prefill
    window: int
    ranks: int
    context: int
    page: int = 1  # of the prefix cache, which keeps only whole ones
    buckets: tuple[int, ...] = ()
    on_cpu: bool = False
    recurrent: bool = False  # the prefix cache is hit only where a layer's state was saved
    drift_only: bool = False  # the model knows no answers
    has_video: bool = False

    def for_probes_of(self, own: VariantFolder, name: str | None = None) -> list["Sizes"]:
        """The baseline answers every variant's probes, so that any can be compared later."""
        variants, sizes = own.manifest.settings.variants, []
        for variant in variants.values() if own.is_baseline else [variants[name or own.name]]:
            flags = Settings(variant.args)
            aimed = replace(
                self,
                chunk=flags.chunk(self.chunk),
                buckets=tuple(flags.buckets(self.chunk, self.on_cpu)),
                ranks=flags.dp_ranks if flags.dp_ranks > 1 else self.ranks,
                page=flags.count("page-size", self.page),
            )
            sizes.append(aimed)
        return sizes


def is_recurrent(info: ServerInfo, config: dict[str, Any] | None) -> bool:
    """With its cache off, a baseline does not say so, yet must answer what the others are asked."""
    text = (config or {}).get("text_config") or config or {}
    kinds = text.get("layer_types") or []
    return bool(info.uses_mamba_radix_cache) or "linear_attention" in kinds or "mamba" in kinds
