"""Running a command against a cluster. Importing this imports the cluster client."""

from argparse import Namespace
from collections.abc import Awaitable, Callable
from typing import TypeVar

import uvloop

from webhook.kube.api import Api, connect
from webhook.kube.errors import ApiError
from webhook.model.errors import UserError

R = TypeVar("R")


def with_cluster(args: Namespace, job: Callable[[Api], Awaitable[R]]) -> R:
    async def connected() -> R:
        async with connect(args.kubeconfig, args.context, args.api_server) as api:
            return await job(api)

    try:
        return uvloop.run(connected())
    except ApiError as error:
        raise UserError(str(error)) from error
