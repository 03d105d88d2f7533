"""The model behind the Agent: any OpenAI-compatible server, or Azure OpenAI."""

from collections.abc import Awaitable, Callable, Sequence

from actors.ports import Brief, Meter
from events.model.finding import Finding, PlannedRead, Reading, Verdict
from heartbeat.model import judging, planning
from heartbeat.model.chat import Chat
from heartbeat.workspace.settings.schema import ModelSettings

__all__ = ["ChatModel", "open_model"]


class ChatModel:
    def __init__(self, chat: Chat) -> None:
        self.chat = chat

    async def judge(self, brief: Brief, findings: Sequence[Finding], meter: Meter) -> Verdict:
        return await judging.judge(self.chat, brief, findings, meter)

    async def plan(
        self, brief: Brief, read: Callable[[PlannedRead], Awaitable[Reading]], meter: Meter
    ) -> tuple[PlannedRead, ...]:
        return await planning.plan(self.chat, brief, read, meter)

    async def close(self) -> None:
        await self.chat.close()


def open_model(settings: ModelSettings) -> ChatModel:
    """Does no I/O: openai is imported, and the key looked up, when a request is made."""
    return ChatModel(Chat(settings))
