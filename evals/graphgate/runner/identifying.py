"""Finds out what a server that is already running serves, so that the run can record it."""

import asyncio

from graphgate.common import secrets
from graphgate.errors import InputError, Problem, suggest
from graphgate.plan import Plan
from graphgate.runner.launching import client_for
from graphgate.store.records import Manifest

_PATIENCE_SECONDS = 5


async def identify(plan: Plan, base_url: str, manifest: Manifest) -> None:
    """Write the server's model, version and settings into the manifest.

    If nothing answers, the manifest stays as it is, and the session will say so. Raises
    InputError if the server has several models, and the plan's is none of them.
    """
    (variant,) = plan.variants.values()
    plan = plan.of(variant.name)
    client = client_for(base_url, variant)
    try:
        info = await asyncio.wait_for(client.connect(plan.model), _PATIENCE_SECONDS)
    except TimeoutError:
        return
    finally:
        await client.close()

    settings = manifest.settings
    served = secrets.hide(info.model)
    settings.versions["sglang"] = info.version
    settings.served_model = served
    manifest.servers[variant.name].settings = secrets.hide_in(info.lasting_settings())
    has_suite = bool(plan.request.suite)
    if not has_suite and plan.model == "default":
        settings.model = served
        manifest.notes.append(f"asking {served}, the first model that the server lists")
    elif info.model not in (plan.model, plan.suite.spec.model):
        if len(info.listed) > 1 and not (has_suite and info.is_sglang):
            message = f"the server has several models, and {settings.model} is not one of them"
            fix = f"--model: {suggest(plan.model, info.listed)}"
            raise InputError(Problem(message, fix=fix))
        manifest.notes.append(f"the server answers as {served}, not {settings.model}")
