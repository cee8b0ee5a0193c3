"""Simulated nightly results. `python ci/benchmarks/nights.py` times `history` on a year of them."""

import hashlib
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from commands import measure
from graphgate.common import files
from graphgate.stats import counts
from graphgate.steps.probes.table import PROBES
from graphgate.store.result import EvalResult, ProbeResult, Result, VariantResult

QUESTIONS, MEAN = 200, 0.774
PROBE_COUNT = 24  # fixed, or each new probe would change what a seed draws
SD = 0.009  # of ten healthy runs of DeepSeek-V4.1, in sglang#44131


def commit(night: int) -> str:
    return hashlib.sha256(str(night).encode()).hexdigest()[:40]


def _scored(mean: float, rng: np.random.Generator) -> EvalResult:
    right = round(QUESTIONS * rng.normal(mean, SD))
    none = dict.fromkeys(("truncated", "empty", "unparsed", "errors", "retries", "lost_images"), 0)
    return EvalResult.model_validate(
        {
            "verdict": "pass" if right >= 0.75 * QUESTIONS else "fail",
            "planned": QUESTIONS,
            "answered": QUESTIONS,
            "correct": right,
            "score": right / QUESTIONS,
            "interval": counts.wilson(right, QUESTIONS),
            "bounds": (right / QUESTIONS,) * 2,
            "completion_tokens": 700_000,
            "seconds": rng.normal(400, 20),
            "threshold": 0.75,
            "protocol": "sgl-eval",
            "sampling": {"max_tokens": 32768},
            "content_hash": "simulated",
            **none,
        }
    )


def _variant(drop: float, rng: np.random.Generator) -> VariantResult:
    evals = {"gsm8k": _scored(0.9, rng), "mmmu_pro": _scored(MEAN - drop, rng)}
    probes = {}
    for name in list(PROBES)[:PROBE_COUNT]:
        drift, control, noise = rng.exponential(0.1, (3, 12)).round(4).tolist()
        probes[name] = ProbeResult(verdict="pass", drift=drift, control=control, noise=noise)
    about = {"command": [], "sglang_version": "0.5.23", "differs": {}, "args": {}}
    verdict = evals["mmmu_pro"].verdict
    return VariantResult.model_validate(
        {"verdict": verdict, "evals": evals, "probes": probes, **about}
    )


def write(
    folder: Path, nights: int, variants: int, step_at: int | None = None, seed: int = 0
) -> None:
    """From night `step_at` on, the last variant scores 3 points less on MMMU-Pro."""
    rng, names = np.random.default_rng(seed), [f"variant-{n}" for n in range(variants)]
    for night in range(nights):
        drop = 0.03 if step_at is not None and night >= step_at else 0
        result = Result(
            verdict="pass",
            suite="simulated",
            model="org/model",
            baseline=names[0],
            commit=commit(night),
            started=datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=night),
            versions={},
            variants={name: _variant(drop * (name == names[-1]), rng) for name in names},
        )
        files.write_atomic(folder / f"night-{night}/result.json", result.model_dump_json(indent=1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch, "kept"), 365, 6, step_at=200)
        print(measure("graphgate", "history", Path(scratch, "kept"), "--out", scratch))
