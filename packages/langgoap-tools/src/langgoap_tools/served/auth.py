"""Who may do what on the server: callers start runs, and approvers answer their questions."""

import os
import re
from hmac import compare_digest
from typing import Any

from langgraph_sdk import Auth

_TOKEN_VARIABLE = re.compile(r"LANGGOAP_(CALLER|APPROVER)_TOKEN(_\w+)?")


def token_auth() -> Auth:
    """Authentication by bearer token, for `auth.path` in `langgraph.json`.

    The tokens are the environment's `LANGGOAP_CALLER_TOKEN` and `LANGGOAP_APPROVER_TOKEN`.
    Each further one, such as `LANGGOAP_CALLER_TOKEN_BILLING`, is another user: `caller_billing`.

    Returns:
        The handlers of `role_auth`, with one that checks those tokens.
    """
    auth = role_auth()
    auth.authenticate(_by_token)
    return auth


def role_auth() -> Auth:
    """The rights of callers and approvers, for users whom you authenticate yourself.

    Returns:
        Handlers to which you add `authenticate`. It gives each user the permission `"caller"` or
        `"approver"`; a user with both is only a caller, so that no one approves their own call.
    """
    auth = Auth()
    auth.on(_authorize)
    return auth


async def _by_token(authorization: str | None) -> Auth.types.MinimalUserDict:
    scheme, _, given = (authorization or "").partition(" ")
    matches = [
        named
        for variable in os.environ
        if (named := _TOKEN_VARIABLE.fullmatch(variable))
        and (token := os.environ[variable].strip())
        and compare_digest(token.encode(), given.strip().encode())
    ]
    if scheme.lower() != "bearer" or len(matches) != 1:
        raise Auth.exceptions.HTTPException(
            401, 'Send the header "Authorization: Bearer TOKEN", with a token that one user has.'
        )
    role, suffix = matches[0].groups("")
    return {"identity": f"{role}{suffix}".lower(), "permissions": [role.lower()]}


async def _authorize(ctx: Auth.types.AuthContext, value: Any) -> Auth.types.HandlerResult:
    """Whatever is not listed here is refused. A dict limits a request to matching threads."""
    role = next((it for it in ("caller", "approver") if it in ctx.permissions), None)
    own = {"owner": ctx.user.identity}
    run = value.get("kwargs") or {}
    match role, ctx.resource, ctx.action:
        case "caller" | "approver", "assistants", "read" | "search":
            return True
        case "caller", "threads", "create_run" if run.get("command") is not None:
            raise _forbidden("Only an approver can answer a question.")
        case "caller", "threads", "create" | "create_run" | "update":
            if value.get("metadata") is not None:
                value["metadata"].update(own)
            return dict(own)
        # The server deletes the thread of a run that had none, in the name of its caller.
        case "caller", "threads", "read" | "search" | "delete":
            return dict(own)
        case "approver", "threads", "create_run":
            if run.get("input") is not None:
                raise _forbidden("An approver answers questions, and can't start a run.")
            # A run's metadata becomes that of a thread that it creates.
            (value.get("metadata") or {}).pop("owner", None)
            return True
        case "approver", "threads", "read" | "search":
            return True
    raise _forbidden(f"This user may not {ctx.action} {ctx.resource}.")


def _forbidden(reason: str) -> Exception:
    return Auth.exceptions.HTTPException(403, reason)
