"""DeepSeek-V4.1's images under breakable CUDA graphs, on a CPU and on SGLang's own code.

The graph is replaced by a recorder, and attention and MoE are left out. The logic under test is
all SGLang's. A failed assertion means that the bug is there; an error means that SGLang's
internals have moved, and this file must follow them.
"""

import contextlib
import functools
import importlib
import inspect
import unittest
from types import SimpleNamespace
from unittest import mock

from graphgate.registry import register_cpu_ci

register_cpu_ci(est_time=40, suite="base-a-test-cpu")

IMAGE = 99
HIDDEN = 32


class InternalsMovedError(Exception):
    pass


class ReachedLayerError(Exception):
    """Ends a forward pass, carrying what the first decoder layer was given."""


def drives_sglang(function):
    """Even an `assert` inside SGLang must not pass for one of ours."""

    @functools.wraps(function)
    def guarded(*args, **kwargs):
        try:
            return function(*args, **kwargs)
        except Exception as error:
            message = f"SGLang's internals have moved, or it is not installed: {error!r}"
            raise InternalsMovedError(message) from error

    return guarded


@functools.cache
def sglang():
    """Imported late, so that checking that this file imports does not take 20 s."""
    names = {
        "torch": "torch",
        "batches": "sglang.srt.model_executor.forward_batch_info",
        "graphs": "sglang.srt.model_executor.runner.prefill_cuda_graph_runner",
        "engram": "sglang.srt.layers.engram",
        "v4": "sglang.srt.models.deepseek_v4",
        "context": "sglang.srt.runtime_context",
    }
    return SimpleNamespace(**{key: importlib.import_module(name) for key, name in names.items()})


@drives_sglang
def placeholder(image):
    """What the scheduler puts in an image's place, so that the cache can tell images apart."""
    return sglang().v4.MM_PAD_SHIFT_VALUE + image


@contextlib.contextmanager
def one_rank():
    context = sglang().context
    sizes = {"tp_size": 1, "tp_rank": 0, "attn_dp_size": 1, "attn_cp_size": 1}
    with context.get_context().override_server_args(), context.get_parallel().override(**sizes):
        yield


def config(vision_layers=1):
    return SimpleNamespace(
        model_type="deepseek_v41",
        vision_n_layers=vision_layers,
        image_token_id=IMAGE,
        hidden_size=HIDDEN,
        rms_norm_eps=1e-6,
        hc_mult=2,
        hc_eps=1e-6,
        hc_sinkhorn_iters=2,
        hc_pre_from_prev_sublayer=True,
        engram_layer_ids=[0],
        engram_num_embeddings=[17],
        engram_max_ngram_size=2,
        engram_n_heads=1,
        engram_head_dim=32,
        engram_vocab_size=16,
    )


def unconstructed(cls, **attributes):
    instance = cls.__new__(cls)
    if isinstance(instance, sglang().torch.nn.Module):
        sglang().torch.nn.Module.__init__(instance)
    vars(instance).update(attributes)
    return instance


def prefill_batch(ids, image_metadata=False):
    torch, batches, count = sglang().torch, sglang().batches, len(ids)
    batch = batches.ForwardBatch(
        forward_mode=batches.ForwardMode.EXTEND,
        batch_size=1,
        input_ids=ids,
        req_pool_indices=torch.tensor([0]),
        seq_lens=torch.tensor([count]),
        seq_lens_sum=count,
        out_cache_loc=torch.arange(count),
    )
    batch.positions = torch.arange(count)
    batch.mm_inputs = [mock.Mock(contains_image_inputs=lambda: True)] if image_metadata else None
    return batch


def constructed_runner():
    """A runner whose constructor has run as far as it can without a GPU."""
    cls = sglang().graphs.PrefillCudaGraphRunner
    model_runner = mock.MagicMock()
    model_runner.model_config.hf_config = config()
    runner = unconstructed(cls, model_runner=model_runner)
    with (
        one_rank(),
        mock.patch.object(cls.__mro__[1], "__init__", return_value=None),
        mock.patch.object(sglang().graphs, "get_exec", side_effect=ReachedLayerError),
        contextlib.suppress(ReachedLayerError),
    ):
        cls.__init__(runner, model_runner)
    return runner


@drives_sglang
def replay(*prompts, bucket=None, by_keyword=False, construct=False):
    """Replay one graph on each prompt. Gives what it read, and the scheduler's ids afterwards."""
    torch, body = sglang().torch, SimpleNamespace(forward=None)
    static = torch.zeros(bucket or len(prompts[0]), dtype=torch.long)
    read, kept = [], []

    def with_keywords(input_ids, positions, forward_batch, *_):
        return body.forward(input_ids=input_ids, positions=positions, forward_batch=forward_batch)

    model = unconstructed(
        sglang().v4.DeepseekV4ForCausalLM,
        config=config(),
        vision=object(),
        model=SimpleNamespace(forward=with_keywords) if by_keyword else body,
        pp_group=SimpleNamespace(is_last_rank=False),
    )
    cls = sglang().graphs.PrefillCudaGraphRunner
    runner = constructed_runner() if construct else unconstructed(cls, is_dsv41_model=True)
    vars(runner).update(
        layer_model=body,
        model_runner=SimpleNamespace(model=model, pp_group=SimpleNamespace(is_first_rank=True)),
        buffer_registry=SimpleNamespace(has_slot=lambda _: False),
        backend=SimpleNamespace(replay=lambda *_, **__: read.append(static.tolist())),
        _is_full_backend=False,
        _qwen_bcg_hc_sidechannel=False,
        _prefill_forward_context=lambda *_, **__: contextlib.nullcontext(),
    )
    for prompt in prompts:
        ids = torch.tensor(prompt)
        static.zero_()[: len(ids)] = ids  # as the runner loads a batch into the graph's buffer
        sizes = len(static), len(ids)
        runner._execute_body_capture(prefill_batch(ids), prefill_batch(static), *sizes, None)
        kept.append(ids.tolist())
    return read, kept


class TestImageTokenIds(unittest.TestCase):
    """The model turns hashed placeholders into its image token. The graph must see that."""

    def test_replay_reads_ids_passed_by_position(self):
        read, _ = replay([5, placeholder(1), placeholder(1), 7])
        self.assertEqual(read, [[5, IMAGE, IMAGE, 7]])

    def test_replay_reads_ids_passed_by_keyword(self):
        read, _ = replay([5, placeholder(1), placeholder(1), 7], by_keyword=True)
        self.assertEqual(read, [[5, IMAGE, IMAGE, 7]])

    def test_several_images(self):
        read, _ = replay([placeholder(1), 5, placeholder(2), placeholder(3), 7])
        self.assertEqual(read, [[IMAGE, 5, IMAGE, IMAGE, 7]])

    def test_padded_bucket(self):
        read, _ = replay([5, placeholder(1), 7], bucket=6)
        self.assertEqual(read, [[5, IMAGE, 7, 0, 0, 0]])

    def test_text_batch_after_an_image_batch(self):
        read, _ = replay([5, placeholder(1), placeholder(1), 7], [1, 2, 3])
        self.assertEqual(read, [[5, IMAGE, IMAGE, 7], [1, 2, 3, 0]])

    def test_the_schedulers_ids_are_untouched(self):
        prompt = [5, placeholder(1), placeholder(2), 7]
        _, kept = replay(prompt)
        self.assertEqual(kept, [prompt])

    def test_the_constructor_turns_it_on_for_this_model(self):
        read, _ = replay([5, placeholder(1), 7], construct=True)
        self.assertEqual(read, [[5, IMAGE, 7]])


def engram_alone(settings, layout):
    cls = sglang().engram.Engram
    masks_by_itself = "image_token_id" in inspect.signature(cls).parameters
    return cls(settings, 0, layout, **({"image_token_id": IMAGE} if masks_by_itself else {}))


def engram_of_a_layer(settings, layout):
    """As the decoder layer's own constructor makes it."""
    v4, nothing = sglang().v4, sglang().torch.nn.Identity()
    with (
        mock.patch.object(v4.DeepseekV4DecoderLayer, "_build_self_attn", return_value=nothing),
        mock.patch.object(v4.deepseek_v2, "DeepseekV2MoE", return_value=nothing),
    ):
        return v4.DeepseekV4DecoderLayer(settings, 0, engram_layout=layout).engram


@drives_sglang
def rows_unchanged(ids, *, image_metadata, vision_layers=1, build=engram_alone):
    """Run the model's layer loop through one Engram. Says which rows came out as they went in."""
    torch, v4, settings = sglang().torch, sglang().v4, config(vision_layers)

    def first_layer(state=None, hidden_states=None, **_):
        raise ReachedLayerError(hidden_states if state is None else state.residual)

    torch.manual_seed(0)
    with one_rank(), mock.patch.object(v4, "check_cuda_graph_backend", return_value=True):
        engram = build(settings, sglang().engram.EngramLayout.from_config(settings)).to("cpu")
        engram.wkv.to(torch.bfloat16)
        for name, weight in engram.named_parameters():
            weight.data.copy_((torch.ones if "scale" in name else torch.randn)(weight.shape))
        model = unconstructed(
            v4.DeepseekV4Model,
            config=settings,
            layers=[SimpleNamespace(engram=engram, forward_hc_pre_from_prev=first_layer)],
            engram_hasher=lambda tokens, _: (tokens % 17).view(-1, 1, 1),
            pp_group=SimpleNamespace(world_size=1),
            start_layer=0,
            end_layer=1,
            late_layer_start=None,
            decoder_replay_tail=None,
            engram_kv_stream=None,
        )
        tokens, before = torch.tensor(ids), torch.randn(len(ids), 2, HIDDEN).bfloat16()
        batch = prefill_batch(tokens, image_metadata)
        try:
            model._forward_layers_hc_pre_from_prev(
                batch.positions, before.clone(), batch, tokens, tokens, False, []
            )
        except ReachedLayerError as reached:
            return [torch.equal(*rows) for rows in zip(reached.args[0], before, strict=True)]
    raise RuntimeError("the layer loop never called the layer")


class TestEngramImageMask(unittest.TestCase):
    """Engram must leave image rows alone. A graph is captured on a batch with no images."""

    IDS = (5, IMAGE, IMAGE, 7)
    IMAGE_ROWS = (False, True, True, False)

    def test_capture_batch(self):
        self.assertSequenceEqual(rows_unchanged(self.IDS, image_metadata=False), self.IMAGE_ROWS)

    def test_eager_batch(self):
        self.assertSequenceEqual(rows_unchanged(self.IDS, image_metadata=True), self.IMAGE_ROWS)

    def test_the_layer_gives_engram_the_image_token(self):
        unchanged = rows_unchanged(self.IDS, image_metadata=False, build=engram_of_a_layer)
        self.assertSequenceEqual(unchanged, self.IMAGE_ROWS)

    def test_no_vision_tower_masks_nothing(self):
        unchanged = rows_unchanged(
            self.IDS, image_metadata=True, vision_layers=0, build=engram_of_a_layer
        )
        self.assertEqual(unchanged, [False] * 4)


if __name__ == "__main__":
    unittest.main()
