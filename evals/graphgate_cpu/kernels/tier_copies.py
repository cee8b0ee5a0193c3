"""HiCache's kernels, which copy rows of bytes between the KV pool and the host pool.

Like the real ones they go by addresses, strides and sizes, so those are SGLang's to get right.
`lf` is a pool that lies layer first, and `pf` one that lies page first.
"""

import ctypes
from collections.abc import Sequence

import torch
from torch import Tensor


def _rows(address: int, stride: int, size: int, indices: Tensor) -> Tensor:
    """View the memory at an address as rows of `size` bytes, up to the last of these."""
    count = int(indices.max()) + 1
    memory = (ctypes.c_uint8 * ((count - 1) * stride + size)).from_address(address)
    return torch.frombuffer(memory, dtype=torch.uint8).as_strided((count, size), (stride, 1))


def _copy(size: int, source: tuple[int, int, Tensor], destination: tuple[int, int, Tensor]) -> None:
    """Copy rows of `size` bytes. Each side is an address, a stride in bytes, and rows' indices."""
    src_address, src_stride, src_indices = source
    dst_address, dst_stride, dst_indices = destination
    if len(src_indices) != len(dst_indices):
        raise RuntimeError("A copy between tiers was given unequal numbers of rows")
    if not (size and len(src_indices)):
        return
    rows = _rows(src_address, src_stride, size, src_indices)[src_indices.long()]
    _rows(dst_address, dst_stride, size, dst_indices)[dst_indices.long()] = rows


def _side(tensor: Tensor, indices: Tensor) -> tuple[int, int, Tensor]:
    return tensor.data_ptr(), tensor.stride(0) * tensor.element_size(), indices


def _tokens_of(first_tokens: Tensor, page_size: int) -> Tensor:
    """Return the indices of all tokens in the pages that start at these."""
    return (first_tokens[:, None] + torch.arange(page_size)).flatten()


class Compiled:
    """The entry points of the modules that SGLang compiles at run time, for rows of one size."""

    def __init__(self, size: int) -> None:
        self._size = size

    def launch_one_mla(self, dst: Tensor, to: Tensor, src: Tensor, of: Tensor) -> None:
        _copy(self._size, _side(src, of), _side(dst, to))

    def launch_one(
        self, k_dst: Tensor, v_dst: Tensor, to: Tensor, k_src: Tensor, v_src: Tensor, of: Tensor
    ) -> None:
        self.launch_one_mla(k_dst, to, k_src, of)
        self.launch_one_mla(v_dst, to, v_src, of)

    def launch_all_mla(
        self, dst: Tensor, to: Tensor, src: Tensor, of: Tensor, src_stride: int, dst_stride: int
    ) -> None:
        for src_layer, dst_layer in zip(src.tolist(), dst.tolist(), strict=True):
            _copy(self._size, (src_layer, src_stride, of), (dst_layer, dst_stride, to))

    def launch_all(
        self,
        k_dst: Tensor,
        v_dst: Tensor,
        to: Tensor,
        k_src: Tensor,
        v_src: Tensor,
        of: Tensor,
        *strides: int,
    ) -> None:
        self.launch_all_mla(k_dst, to, k_src, of, *strides)
        self.launch_all_mla(v_dst, to, v_src, of, *strides)

    def launch_all_mla_lf_pf_staged(
        self, dst: Tensor, to: Tensor, staging: Tensor, pages: Tensor, src: Tensor, page_size: int
    ) -> None:
        """Gather whole pages in the staging buffer, and copy them from there."""
        of = _tokens_of(pages, page_size)
        staged = torch.arange(len(of))
        for layer, address in enumerate(src.tolist()):
            _copy(self._size, (address, self._size, of), _side(staging[:, layer], staged))
        dst[_tokens_of(to[::page_size], page_size)] = staging

    def launch_all_lf_pf_staged(
        self,
        k_dst: Tensor,
        v_dst: Tensor,
        to: Tensor,
        k_staging: Tensor,
        v_staging: Tensor,
        pages: Tensor,
        k_src: Tensor,
        v_src: Tensor,
        page_size: int,
    ) -> None:
        self.launch_all_mla_lf_pf_staged(k_dst, to, k_staging, pages, k_src, page_size)
        self.launch_all_mla_lf_pf_staged(v_dst, to, v_staging, pages, v_src, page_size)


class PageUnified:
    """The same for host pages that lie as (head group, layer, K or V, token, bytes of a group)."""

    def __init__(self, group_bytes: int, is_mla: bool = False) -> None:
        self._size = group_bytes
        self._is_mla = is_mla

    def launch(
        self,
        dst: Tensor,
        staging: Tensor,
        k_src: Tensor,
        v_src: Tensor,
        of_pages: Tensor,
        to_pages: Tensor,
        groups: int,
        page_size: int,
    ) -> None:
        """Gather whole pages in the staging buffer, and copy them from there."""
        tables = [k_src] if self._is_mla else [k_src, v_src]
        of = _tokens_of(of_pages * page_size, page_size)
        staged = self._pages(staging, groups, len(k_src), page_size)
        row = groups * self._size
        for part, table in enumerate(tables):
            for layer, address in enumerate(table.tolist()):
                rows = _rows(address, row, row, of)[of].view(-1, page_size, groups, self._size)
                staged[:, :, layer, part] = rows.transpose(1, 2)
        dst[to_pages] = staging

    def launch_one_page_unified(
        self,
        k_dst: Tensor,
        v_dst: Tensor,
        src: Tensor,
        of: Tensor,
        to: Tensor,
        layer: int,
        layers: int,
        groups: int,
        page_size: int,
    ) -> None:
        pages = self._pages(src, groups, layers, page_size)
        for part, dst in enumerate([k_dst, v_dst][: pages.shape[3]]):
            rows = pages[:, :, layer, part][of // page_size, :, of % page_size]
            dst.view(torch.uint8)[to] = rows.flatten(1)

    launch_one_mla_page_unified = launch_one_page_unified

    def _pages(self, flat: Tensor, groups: int, layers: int, page_size: int) -> Tensor:
        return flat.view(torch.uint8).view(len(flat), groups, layers, -1, page_size, self._size)


def per_layer_mla(
    src: Tensor, dst: Tensor, src_indices: Tensor, dst_indices: Tensor, item_size: int
) -> None:
    per_layer_mla_pf_lf(src, dst, src_indices, dst_indices, 0, item_size, item_size)


def per_layer_mla_pf_lf(
    src: Tensor,
    dst: Tensor,
    src_indices: Tensor,
    dst_indices: Tensor,
    layer_id: int,
    item_size: int,
    src_layout_dim: int,
) -> None:
    source = src.data_ptr() + layer_id * item_size, src_layout_dim, src_indices
    _copy(item_size, source, (dst.data_ptr(), item_size, dst_indices))


def all_layer_mla(
    src_layers: Tensor,
    dst_layers: Tensor,
    src_indices: Tensor,
    dst_indices: Tensor,
    item_size: int,
    num_layers: int,
) -> None:
    for layer in range(num_layers):
        source = src_layers.tolist()[layer], item_size, src_indices
        _copy(item_size, source, (dst_layers.tolist()[layer], item_size, dst_indices))


def all_layer_mla_lf_pf(
    src_layers: Tensor,
    dst: Tensor,
    src_indices: Tensor,
    dst_indices: Tensor,
    item_size: int,
    dst_layout_dim: int,
    num_layers: int,
) -> None:
    for layer in range(num_layers):
        source = src_layers.tolist()[layer], item_size, src_indices
        _copy(item_size, source, (dst.data_ptr() + layer * item_size, dst_layout_dim, dst_indices))


def direct(
    src_layers: Sequence[Tensor],
    dst_layers: Sequence[Tensor],
    src_indices: Tensor,
    dst_indices: Tensor,
    page_size: int,
) -> None:
    for src, dst in zip(src_layers, dst_layers, strict=True):
        dst[dst_indices] = src[src_indices]


def per_layer_direct_pf_lf(
    src_ptrs: Sequence[Tensor],
    dst_ptrs: Sequence[Tensor],
    src_indices: Tensor,
    dst_indices: Tensor,
    layer_id: int,
    page_size: int,
) -> None:
    """Load layers from host buffers of pages. `dst_ptrs` has each buffer's layers in turn."""
    layers = len(dst_ptrs) // len(src_ptrs)
    pages = src_indices[::page_size] // page_size
    to = _tokens_of(dst_indices[::page_size], page_size)
    for number, dst in enumerate(dst_ptrs):
        rows = src_ptrs[number // layers][pages, layer_id + number % layers]
        dst[to] = rows.reshape(len(to), *dst.shape[1:])


def all_layer_direct_lf_pf(
    src_ptrs: Sequence[Tensor],
    dst_ptrs: Sequence[Tensor],
    src_indices: Tensor,
    dst_indices: Tensor,
    page_size: int,
) -> None:
    """Write layers to host buffers of pages. `src_ptrs` has each buffer's layers in turn."""
    layers = len(src_ptrs) // len(dst_ptrs)
    of = _tokens_of(src_indices[::page_size], page_size)
    pages = dst_indices[::page_size] // page_size
    for number, src in enumerate(src_ptrs):
        dst = dst_ptrs[number // layers]
        dst[pages, number % layers] = src[of].reshape(len(pages), *dst.shape[2:])


def mamba_lf_pf(
    src_ptrs: Tensor,
    dst: Tensor,
    src_indices: Tensor,
    dst_indices: Tensor,
    item_size: int,
    dst_layout_dim: int,
    num_layers: int,
) -> None:
    all_layer_mla_lf_pf(
        src_ptrs, dst, src_indices, dst_indices, item_size, dst_layout_dim, num_layers
    )
