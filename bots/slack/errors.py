"""Slack's error codes, as a cause and a fix."""

from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError

from bots.chat import ChatError

_WHERE = {
    "SLACK_BOT_TOKEN": "the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page",
    "SLACK_APP_TOKEN": "an app-level token (xapp-…) with connections:write, from the app's Basic Information page",
}
_BAD_TOKEN = {
    "invalid_auth",
    "not_authed",
    "account_inactive",
    "token_revoked",
    "token_expired",
    "not_allowed_token_type",
}
NOT_A_MEMBER = {"not_in_channel", "channel_not_found"}


class SlackError(ChatError):
    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


def bad_token(variable: str, problem: str) -> SlackError:
    return SlackError(f"{variable} {problem}. Set it to {_WHERE[variable]}.")


@contextmanager
def explained(variable: str = "SLACK_BOT_TOKEN") -> Iterator[None]:
    """Turns whatever the SDK raises, for a call made with that token, into a `SlackError`."""
    try:
        yield
    except SlackApiError as error:
        data = getattr(error.response, "data", None)
        data = data if isinstance(data, dict) else {}
        code = str(data.get("error") or "")
        if code in _BAD_TOKEN or (code == "missing_scope" and variable == "SLACK_APP_TOKEN"):
            raise bad_token(variable, f"was rejected by Slack ({code})") from None
        if code == "missing_scope":
            message = f"The Slack app lacks the scope {data.get('needed')}. Add it, then reinstall the app."
        elif code in NOT_A_MEMBER:
            message = "I am not in this conversation. Invite me to a channel with /invite, and try again there."
        elif code:
            message = f"Slack refused the request ({code}). Try again, or ask a Slack admin about that code."
        else:
            message = "Slack sent a reply that is not from its API. Check SLACK_API_URL, or try again later."
        raise SlackError(message, code) from None
    except (aiohttp.ClientError, SlackClientError, TimeoutError) as error:
        raise SlackError(
            f"Slack cannot be reached ({type(error).__name__}). Check the network, and SLACK_API_URL if it is set."
        ) from None
