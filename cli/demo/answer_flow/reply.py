from evalog.cli.demo import bot
from evalog.flows.tools import tool


@tool
def reply(question: str, release: int) -> str:
    return bot.answer(question, release)[0]
