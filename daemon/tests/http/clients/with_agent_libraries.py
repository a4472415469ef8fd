"""Drives the daemon with the library that the argument names, in both API modes.

python_clients.rs scripts the model. Asked for the weather, it runs a command, calls the
client's `weather`, and reports both results. Asked anything else, it only runs the command.
"""

import asyncio
import os
import sys

from pydantic import BaseModel

URL, KEY, MODEL = os.environ["API_URL"] + "/v1", os.environ["API_KEY"], "hermes-agent"
WEATHER = "the weather"


class Report(BaseModel):
    ours: str
    theirs: str


EXPECTED = Report(ours="42", theirs="cold in Oslo")


def weather(city: str) -> str:
    """Tells the weather."""
    return f"cold in {city}"


def openai_sdk():
    import openai

    class Arguments(BaseModel):
        city: str

    client = openai.OpenAI(base_url=URL, api_key=KEY)
    tools = [openai.pydantic_function_tool(Arguments, name="weather")]

    def chat(streamed, **options):
        options.update(model=MODEL, tools=tools, response_format=Report)
        if not streamed:
            return client.chat.completions.parse(**options).choices[0].message
        with client.chat.completions.stream(**options) as stream:
            return stream.get_final_completion().choices[0].message

    def respond(streamed, **options):
        options.update(model=MODEL, tools=tools, text_format=Report)
        if not streamed:
            return client.responses.parse(**options)
        with client.responses.stream(**options) as stream:
            for event in stream:
                if event.type.startswith("response.function_call"):
                    type(event).model_validate(event.to_dict())
            return stream.get_final_response()

    for streamed in (False, True):
        messages = [{"role": "user", "content": WEATHER}]
        reply = chat(streamed, messages=messages)
        [call] = reply.tool_calls
        result = weather(call.function.parsed_arguments.city)
        messages += [
            reply,
            {"role": "tool", "tool_call_id": call.id, "content": result},
        ]
        assert chat(streamed, messages=messages).parsed == EXPECTED

        first = respond(streamed, input=WEATHER)
        [call] = [item for item in first.output if item.type == "function_call"]
        output = {
            "type": "function_call_output",
            "call_id": call.call_id,
            "output": weather(call.parsed_arguments.city),
        }
        second = respond(streamed, input=[output], previous_response_id=first.id)
        assert second.output_parsed == EXPECTED


async def openai_agents():
    import agents
    import openai

    agents.set_tracing_disabled(True)
    client = openai.AsyncOpenAI(base_url=URL, api_key=KEY)

    async def answers(agent, prompt):
        streamed = agents.Runner.run_streamed(agent, prompt)
        async for _ in streamed.stream_events():
            pass
        whole = await agents.Runner.run(agent, prompt)
        return [whole.final_output, streamed.final_output]

    for mode in (agents.OpenAIChatCompletionsModel, agents.OpenAIResponsesModel):
        plain = agents.Agent(name="Reporter", model=mode(MODEL, client))
        assert await answers(plain, "a number") == ["42"] * 2
        agent = plain.clone(tools=[agents.function_tool(weather)], output_type=Report)
        assert await answers(agent, WEATHER) == [EXPECTED] * 2


async def pydantic_ai():
    from pydantic_ai import Agent, NativeOutput
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def answers(agent, prompt):
        async def drain(_, events):
            async for _ in events:
                pass

        streamed = await agent.run(prompt, event_stream_handler=drain)
        return [(await agent.run(prompt)).output, streamed.output]

    for mode in (OpenAIChatModel, OpenAIResponsesModel):
        model = mode(MODEL, provider=OpenAIProvider(base_url=URL, api_key=KEY))
        assert await answers(Agent(model), "a number") == ["42"] * 2
        # By default the output is one more tool, and a call is required.
        for output in (Report, NativeOutput(Report)):
            agent = Agent(model, tools=[weather], output_type=output)
            assert await answers(agent, WEATHER) == [EXPECTED] * 2


def langchain():
    from langchain_core.messages import HumanMessage
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    own = tool(weather)
    for responses in (False, True):
        for streaming in (False, True):
            model = ChatOpenAI(
                model=MODEL,
                base_url=URL,
                api_key=KEY,
                use_responses_api=responses,
                streaming=streaming,
            )
            messages = [HumanMessage(WEATHER)]
            reply = model.bind_tools([own]).invoke(messages)
            [call] = reply.tool_calls
            messages += [reply, own.invoke(call)]
            for method in ("json_schema", "function_calling"):
                structured = model.with_structured_output(Report, method=method)
                assert structured.invoke(messages) == EXPECTED


work = globals()[sys.argv[1]]()
if work:
    asyncio.run(work)
print("passed")
