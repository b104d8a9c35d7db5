"""What the bot says, in Markdown."""

import logging

from engine import Budget
from engine.answering import Answer
from engine.budget import ASSUMED_PRICE
from knowledge import Added, CrewroomError, Passage

log = logging.getLogger(__name__)

STARTUP_USAGE = "Usage: `/startup idea`, for example `/startup a command-line pomodoro timer`."
HELP = (
    "- `/startup idea` sets the team to work in a thread, and ends with the project as a zip.\n"
    "- Drop a file (PDF, docx, pptx, CSV, Markdown or text) in a channel that I am in, and I will index it.\n"
    "- Mention me or send me a direct message, and I will answer from those files."
)
NO_FILES = "I have no files that I may use here yet. Add one (PDF, docx, pptx, CSV, Markdown or text) and ask again."
ONLY_HERE = (
    "This conversation has guests or outsiders, or I could not check who reads it, so I use only files shared in it."
)
STILL_INDEXING = "Still reading. A large file, or the first one ever, can take some minutes."
MODEL_STARTING = "I am getting the model ready. The first time, that means a download of several minutes."
INTERNAL_ERROR = "Something went wrong on my side. Try again; if it happens again, the bot's log has the details."


def failure(error: Exception) -> str:
    """Logs it too. Only an expected failure's own text is fit to show."""
    if isinstance(error, CrewroomError):
        log.warning("%s", error)
        return str(error)
    log.error("A job failed", exc_info=error)
    return INTERNAL_ERROR


def name(text: str) -> str:
    """Somebody's own words, such as a file's name, set so that they cannot act as markup."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def headline(idea: str) -> str:
    words = " ".join(idea.split())
    return words if len(words) <= 300 else f"{words[:299]}…"


def indexed(added: Added) -> str:
    replaced = " It replaces the earlier version." if added.replaced else ""
    return " ".join([f"Indexed {name(added.document)}: {count(added.passages, 'passage')}.{replaced}", *added.notes])


def not_indexed(document: str, reason: str) -> str:
    return f"Could not index {name(document)}. {reason}"


def answered(answer: Answer) -> str:
    if answer.citations:
        sources = (f"[{number}] {_source(passage)}" for number, passage in enumerate(answer.citations, 1))
        return f"{answer.text}\n\n**Sources**\n" + "\n".join(sources)
    closest = list(dict.fromkeys(f"- {_source(passage)}" for passage in answer.read))[:3]
    return f"{answer.text}\n\n**No source was cited.** The closest passages are in:\n" + "\n".join(closest)


def _source(passage: Passage) -> str:
    place = passage.location.replace("`", "'").replace("](", "] (")
    return f"{name(passage.document)}, {place} {passage.url}".rstrip()


def run_opened(run: str, roles: list[str], budget: float, notice: str | None) -> str:
    return f"Run {run}: {', '.join(roles)}. Budget: {dollars(budget)}." + (f"\n{notice}" if notice else "")


def run_outcome(status: str, problem: str, budget: float) -> str:
    if status == "untested":
        return "The code was written, but nothing has run it. Read it before you do."
    if status == "over_budget":
        fix = "Start again with a larger one (CREWROOM_BUDGET, or `--budget` on the command line)."
        return f"The budget of {dollars(budget)} does not cover the next step. {fix}"
    return problem


def run_ended(status: str, problem: str, spent: Budget) -> str:
    use = f"{count(spent.calls, 'call')}, {count(spent.tokens, 'token')}"
    if spent.cost is None:
        cost = (
            f"unknown ({use}). The model has no known price, so the budget counted it at "
            f"${ASSUMED_PRICE.input:g} in and ${ASSUMED_PRICE.output:g} out per million tokens; "
            "set CREWROOM_INPUT_PRICE and CREWROOM_OUTPUT_PRICE to correct that."
        )
    else:
        cost = f"{dollars(spent.cost)} ({use})."
    return f"**Status: {status}.** {run_outcome(status, problem, spent.limit)}\nCost: {cost}"
