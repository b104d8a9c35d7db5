"""Between Slack's mrkdwn and ordinary text."""

import re

from bots.rendering import FENCE, split

LIMIT = 3900  # Slack cuts a message into several at 4,000

_INLINE = re.compile(r"(`[^`]+`)|\*\*(?=\S)(.+?)(?<=\S)\*\*|\[([^\[\]]+)\]\((https?://[^\s)]+)\)")


def escape(text: str) -> str:
    """With no `<` left, nothing can ping a channel or hide a link."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def to_messages(markdown: str) -> list[str]:
    # Only escaping makes text longer, so parts that fit when escaped still fit when converted.
    return [_to_mrkdwn(part) for part in split(markdown, LIMIT, lambda text: len(escape(text)))]


def _to_mrkdwn(markdown: str) -> str:
    lines, in_code = [], False
    for line in escape(markdown).split("\n"):
        if line.startswith(FENCE):
            line, in_code = FENCE, not in_code  # Slack would show the language's name
        elif not in_code:
            if heading := re.fullmatch(r"#{1,6} +(.*\S)\s*", line):
                line = f"*{heading[1].replace('**', '')}*"
            line = _INLINE.sub(_inline, re.sub(r"^(\s*)[-*] ", r"\1• ", line))
        lines.append(line)
    return "\n".join(lines)


def _inline(match: re.Match[str]) -> str:
    code, bold, label, url = match.groups()
    return code or (f"*{bold}*" if bold else f"{label} ({url})")


def to_plain(text: str, bot_user: str) -> str:
    """What the person typed, without the mention of the bot."""

    def unwrap(match: re.Match[str]) -> str:
        target, _, label = match[1].partition("|")
        if target == f"@{bot_user}":
            return ""
        if target.startswith(("@", "#", "!")):
            return target[0].replace("!", "@") + (label.lstrip("@") or target[1:])
        return label if label and target.endswith(label) else f"{label} ({target})" if label else target

    text = re.sub(r"<((?:[@#!]\w|https?://|mailto:|tel:)[^<>]*)>", unwrap, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip().lstrip(":, ")
