"""Small kernels that use Triton's language widely, each with what PyTorch says it should give.

A sample takes a function that launches a kernel, and the device of its tensors. It returns what
the kernel wrote, and what it should have. Each runs unchanged in the interpreter and on a GPU.
"""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

SAMPLES = []


def sample(function):
    SAMPLES.append(function)
    return function


def seeded(*shape, device):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(device)


@triton.jit
def _softmax(source, target, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    places = tl.program_id(0) * width + columns
    row = tl.load(source + places, mask=columns < width, other=float("-inf"))
    weights = tl.exp(row - row.max())
    tl.store(target + places, weights / tl.sum(weights), mask=columns < width)


@sample
def masked_softmax(launch, device):
    source = seeded(5, 13, device=device)
    target = torch.empty_like(source)
    launch(_softmax, (5,), source, target, 13, BLOCK=16)
    return target, source.softmax(1)


@triton.jit
def _matmul(left, right, target, depth, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    rows = tl.program_id(0) * BLOCK + lanes
    columns = tl.program_id(1) * BLOCK + lanes
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, depth, BLOCK):
        inner = start + lanes[None, :]
        a = tl.load(left + rows[:, None] * depth + inner, mask=inner < depth)
        b = tl.load(right + columns[:, None] * depth + inner, mask=inner < depth)
        total += tl.dot(a, b.T, input_precision="ieee")
    tl.store(target + rows[:, None] * 48 + columns[None, :], total)


@sample
def tiled_product(launch, device):
    left = seeded(32, 40, device=device)
    right = seeded(48, 40, device=device)
    target = torch.empty(32, 48, device=device)
    launch(_matmul, (2, 3), left, right, target, 40, BLOCK=16)
    return target, left @ right.T


@triton.jit
def _halved_or_tripled(number):
    if number % 2 == 0:
        return number // 2
    return 3 * number + 1


@triton.jit
def _diverge(target):
    program = tl.program_id(0)
    if program == 3:
        return
    number = program + 1
    steps = 0
    while number != 1:
        number = _halved_or_tripled(number)
        steps += 1
    for term in range(program, 0, -2):
        if term > 2:
            steps += 100 * term
    tl.store(target + program, steps)


@sample
def programs_that_go_different_ways(launch, device):
    target = torch.full((7,), -1, dtype=torch.int32, device=device)
    launch(_diverge, (7,), target)
    return target, torch.tensor([0, 1, 7, -1, 405, 808, 1016])


@triton.jit
def _integers(source, target, large):
    lanes = tl.arange(0, 4)
    values = tl.load(source + lanes)
    tl.store(target + lanes, values // 2)
    tl.store(target + 4 + lanes, values % 2)
    tl.store(target + 8 + lanes, values.to(tl.uint32) >> 30)
    tl.store(target + 12 + lanes, (values > 0) + (values > 5))
    tl.store(target + 16 + lanes, (values > 0) & (values < 5) | (lanes == 0))
    tl.store(target + 20 + lanes, (values * 1e9).to(tl.int32))
    for counter in range(large, large + 1):
        tl.store(target + 24, counter * 4)
        tl.store(target + 25, (-counter - 1) // large)


@sample
def integers_as_a_gpu_has_them(launch, device):
    source = torch.tensor([-7, -1, 3, 9], dtype=torch.int32, device=device)
    target = torch.zeros(26, dtype=torch.int64, device=device)
    launch(_integers, (1,), source, target, 2**30)
    wanted = [-3, 0, 1, 4, -1, -1, 1, 1, 3, 3, 0, 0, 0, 0, 1, 0, 1, 0, 1, 0]
    wanted += [-(2**31), -(10**9), 2**31 - 1, 2**31 - 1, 0, -1]
    return target, torch.tensor(wanted)


@triton.jit
def _later(earlier, later):
    return tl.where(later > 0, later, earlier)


@triton.jit
def _order(source, target):
    lanes = tl.arange(0, 8)
    row = tl.load(source + tl.program_id(0) * 8 + lanes)
    target += tl.program_id(0) * 48
    tl.store(target + lanes, tl.sort(row, descending=True))
    tl.store(target + 8 + lanes, tl.cumsum(row, 0, reverse=True))
    tl.store(target + 16 + lanes, tl.argmax(tl.minimum(row, 0.0), 0))
    tl.store(target + 24 + lanes, tl.associative_scan(tl.maximum(row, 0.0), 0, _later))
    evens, odds = tl.split(tl.reshape(row, (4, 2)))
    tl.store(target + 32 + lanes, tl.interleave(odds, evens))
    tl.store(target + 40 + lanes, tl.gather(row, 7 - lanes, 0))


@sample
def sorts_and_scans(launch, device):
    source = seeded(3, 8, device=device)
    target = torch.empty(3, 6, 8, device=device)
    launch(_order, (3,), source, target)
    source = source.cpu()
    last_positive = (torch.arange(8) * (source > 0)).cummax(1).values
    wanted = [
        source.sort(descending=True).values,
        source.flip(1).cumsum(1).flip(1),
        source.clamp(max=0).argmax(1, keepdim=True).expand(3, 8),
        source.clamp(min=0).gather(1, last_positive),
        source.view(3, 4, 2).flip(2).flatten(1),
        source.flip(1),
    ]
    return target, torch.stack(wanted, dim=1)


@triton.jit
def _count(source, counts, tickets, lock):
    lanes = tl.arange(0, 4)
    values = tl.load(source + tl.program_id(0) * 4 + lanes)
    tl.atomic_add(counts + values, 1, mask=values != 1)
    tl.atomic_add(counts + 4 + lanes, tl.histogram(values, 4))
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(tickets, tl.load(tickets, volatile=True) + 1)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@sample
def atomics_and_a_lock(launch, device):
    source = torch.tensor([0, 0, 1, 3, 3, 3, 0, 2, 1, 1, 3, 0], dtype=torch.int32, device=device)
    target = torch.zeros(10, dtype=torch.int32, device=device)
    launch(_count, (3,), source, target, target[8:], target[9:])
    return target, torch.tensor([4, 0, 1, 4, 4, 3, 1, 4, 3, 0])


@triton.jit
def _convert(source, target, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    tl.store(target + lanes, tl.load(source + lanes))


def _converted(launch, device, dtype):
    source = torch.tensor([1.97, 0.999, 17.0, 19.0, 1e-3, -0.0, 1.00390625, -447.0], device=device)
    target = torch.empty(8, dtype=dtype, device=device)
    launch(_convert, (1,), source, target, BLOCK=8)
    return target.float(), source.to(dtype).float()


@sample
def rounding_to_fp8(launch, device):
    return _converted(launch, device, torch.float8_e4m3fn)


@sample
def rounding_to_bfloat16(launch, device):
    return _converted(launch, device, torch.bfloat16)


@triton.jit
def _outside(source, target):
    lanes = tl.arange(0, 8)
    values = tl.load(source + lanes)
    assembly: tl.constexpr = "{ .reg .f32 t; mul.rn.f32 t, $1, 0f40000000; ex2.approx.f32 $0, t; }"
    powers = tl.inline_asm_elementwise(assembly, "=f,f", [values], tl.float32, True, 1)
    tl.store(target + lanes, libdevice.tanh(values) + libdevice.round(values) + powers)


@sample
def libdevice_and_ptx(launch, device):
    source = seeded(8, device=device)
    target = torch.empty_like(source)
    launch(_outside, (1,), source, target)
    return target, source.tanh() + source.round() + 4**source


@triton.jit
def _through_a_table(table, target):
    source = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    lanes = tl.arange(0, 4)
    tl.store(target + tl.program_id(0) * 4 + lanes, tl.load(source + lanes))


@sample
def addresses_from_a_table(launch, device):
    rows = [seeded(4, device=device) + number for number in range(2)]
    table = torch.tensor([row.data_ptr() for row in rows], device=device)
    target = torch.empty(2, 4, device=device)
    launch(_through_a_table, (2,), table, target)
    return target, torch.stack(rows)
