from evalog import tool
from evalog.cli.demo import bot


@tool
def reply(question: str, release: int) -> str:
    return bot.answer(question, release)[0]
