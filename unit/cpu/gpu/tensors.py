"""What the cases share. Each runs unchanged on the stand-ins and on a real GPU."""

import torch

IS_REAL = torch.cuda.is_available()  # only SGLang is told of a GPU that is not there
HALF = torch.bfloat16 if IS_REAL else torch.float32  # what SGLang means by bfloat16
_TOLERANCE = 3e-2 if IS_REAL else 1e-4


def randn(*shape, dtype=HALF):
    """Return seeded values on the GPU."""
    return torch.randn(*shape).to("cuda", dtype)


def ints(values, dtype=torch.int32):
    return torch.tensor(values, dtype=dtype, device="cuda")


def close(got, wanted, tolerance=_TOLERANCE):
    """Raise unless two tensors agree, as far as this GPU's rounding lets them."""
    torch.testing.assert_close(
        got.cpu().double(), wanted.cpu().double(), atol=tolerance, rtol=tolerance
    )


def only_on(release):
    """Mark a case whose operator, or whose reference, only one release of SGLang has."""

    def mark(case):
        case.release = release
        return case

    return mark
