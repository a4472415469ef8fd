"""Drives the daemon with hermes-agent-api-client. python_clients.rs scripts the model."""

import asyncio
import os

import hermes_agent_api_client as hermes


async def chat(client, prompt):
    messages = [{"role": "user", "content": prompt}]
    request = {"model": "hermes-agent", "messages": messages, "stream": True}
    stream = client.stream_chat_events(
        request, session_id=f"about-{prompt}", session_key="ann"
    )
    return [event async for event in stream]


def of_kind(events, kind):
    return [event for event in events if isinstance(event, kind)]


def text_of(events):
    return "".join(event.text for event in of_kind(events, hermes.AssistantDeltaEvent))


async def check(url):
    async with hermes.HermesAgentApiClient(url, os.environ["API_KEY"]) as client:
        assert (await client.probe_capabilities()).model == "hermes-agent"

        events = await chat(client, "tool")
        assert text_of(events) == "Looking.\n\nPONG"
        progress = [
            (e.tool_name, e.status) for e in of_kind(events, hermes.ToolProgressEvent)
        ]
        assert progress == [("terminal", "running"), ("terminal", "completed")]
        assert of_kind(events, hermes.UsageEvent)[0].total_tokens == 30
        assert events[-1].outcome == "success"

        assert text_of(await chat(client, "long")) == 'é"' * 100_000
        assert (await chat(client, "cut"))[-1].failure_reason == "output_truncated"
        assert (await chat(client, "fail"))[-1].failure_reason == "agent_error"


asyncio.run(check(os.environ["API_URL"]))
asyncio.run(check(os.environ["API_URL"] + "/p/default"))
print("passed")
