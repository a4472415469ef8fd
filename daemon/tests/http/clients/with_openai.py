"""Drives the daemon with the official openai package. python_clients.rs scripts the model."""

import os

import openai

client = openai.OpenAI(
    base_url=os.environ["API_URL"] + "/v1", api_key=os.environ["API_KEY"]
)
MODEL = client.models.list().data[0].id
assert MODEL == "hermes-agent"


def raises(kind, action):
    try:
        action()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def chat(prompt, **options):
    messages = [{"role": "user", "content": prompt}]
    return client.chat.completions.create(model=MODEL, messages=messages, **options)


def check_chat():
    completion = chat("tool")
    type(completion).model_validate(completion.to_dict())
    assert completion.choices[0].message.content == "PONG"
    assert completion.usage.total_tokens == 30
    assert chat("cut").choices[0].finish_reason == "length"
    assert (
        "no entry" in raises(openai.InternalServerError, lambda: chat("fail")).message
    )
    raises(openai.BadRequestError, lambda: chat(""))
    raises(openai.AuthenticationError, client.with_options(api_key="wrong").models.list)


def check_chat_stream():
    chunks = list(chat("tool", stream=True))
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert text == "Looking.\n\nPONG", text
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert chunks[-1].usage.total_tokens == 30
    assert list(chat("cut", stream=True))[-1].choices[0].finish_reason == "length"
    assert (
        "no entry"
        in raises(openai.APIError, lambda: list(chat("fail", stream=True))).message
    )

    messages = [{"role": "user", "content": "tool"}]
    with client.chat.completions.stream(model=MODEL, messages=messages) as stream:
        assert stream.get_final_completion().choices[0].message.content == text


def check_responses():
    first = client.responses.create(model=MODEL, input="tool")
    type(first).model_validate(first.to_dict())
    assert (first.status, first.output_text) == ("completed", "PONG")
    assert client.responses.retrieve(first.id) == first

    second = client.responses.create(
        model=MODEL, input="recall", previous_response_id=first.id
    )
    assert second.output_text == "tool recall"
    replayed = ["tool", *first.output, {"role": "user", "content": "recall"}]
    assert (
        client.responses.create(model=MODEL, input=replayed).output_text
        == "tool recall"
    )

    client.responses.delete(first.id)
    raises(openai.NotFoundError, lambda: client.responses.retrieve(first.id))
    raises(
        openai.InternalServerError,
        lambda: client.responses.create(model=MODEL, input="fail"),
    )


def check_responses_stream():
    with client.responses.stream(model=MODEL, input="tool") as stream:
        deltas = [
            event for event in stream if event.type == "response.output_text.delta"
        ]
        final = stream.get_final_response()
    assert deltas[-1].snapshot == final.output_text == "PONG"
    assert [item.name for item in final.output if item.type == "function_call"] == [
        "terminal"
    ]

    for prompt, last in [
        ("tool", "completed"),
        ("cut", "incomplete"),
        ("fail", "failed"),
    ]:
        events = list(client.responses.create(model=MODEL, input=prompt, stream=True))
        assert events[-1].type == f"response.{last}"
        for event in events:
            type(event).model_validate(event.to_dict())


check_chat()
check_chat_stream()
check_responses()
check_responses_stream()
print("passed")
