"""Makes a variant's `expect` follow the flags that its rehearsal has changed."""

from collections.abc import Mapping

from graphgate.engine.settings import METRICS, Settings, canonical
from graphgate.suite import layout
from graphgate.suite.schema import Expect
from graphgate.suite.values import ArgValue
from graphgate.twins import adapters
from graphgate.twins.rehearsal import left_out, sizes, stand_ins

Args = Mapping[str, ArgValue]


def adapted(expect: Expect, written: Args, used: Args) -> Expect:
    """Expect the new values, and nothing of what was left out. A mistake stays one."""
    settings = Settings(used)
    speculation = "speculative-algorithm"
    lost_its_draft = Settings(written).on(speculation) and not settings.on(speculation)
    has_adapters = adapters.are_the_twins_own(settings)
    expected = {}
    for key, wanted in expect.settings.items():
        flag = canonical(layout.without_role(key))
        is_kept = flag in settings.args and settings.args[flag] == Settings(written).args.get(flag)
        if left_out.why(flag, wanted) and not is_kept:
            continue
        if stand_ins.is_of_the_suites_files(flag):
            continue
        if lost_its_draft and left_out.is_of_speculation(flag):
            continue
        if not has_adapters and left_out.is_of_adapters(flag):
            continue
        value = _followed(flag, wanted, _settings_for(key, written), _settings_for(key, used))
        if value is not None:
            expected[key.removesuffix(layout.without_role(key)) + flag] = value
    changes = {
        "settings": expected,
        "adapter": expect.adapter and has_adapters,
        "draft_acceptance": expect.draft_acceptance and not lost_its_draft,
        # The rehearsal says that it has this graph, so it must be seen to run.
        "decode_graph": expect.decode_graph or (settings.decode_graph and settings.on(METRICS)),
    }
    return expect.model_copy(update=changes)


def _settings_for(key: str, args: Args) -> Settings:
    """Return the settings of the server that a key of `expect.settings` is about."""
    role = key.removesuffix(layout.without_role(key)).removesuffix(".")
    if role:
        return Settings(layout.plain(args, role))
    return Settings(args)


def _followed(flag: str, wanted: ArgValue, written: Settings, used: Settings) -> ArgValue:
    """Return what the twin's server must report for a flag, or None if that can't be said."""
    before = written.args.get(flag)
    now = used.args.get(flag)
    if flag == "attn-dp-size":  # it has other spellings
        before = str(written.attention_dp)
        now = str(used.attention_dp)
    if wanted == before:
        return now
    is_sglangs_choice = before is None or written.attention_dp > 1  # which it divides among ranks
    if is_sglangs_choice and sizes.depends_on_the_machine(flag):
        return None
    return wanted
