"""Background responses through the official openai package."""

import os

import openai

client = openai.OpenAI(
    base_url=os.environ["API_URL"] + "/v1", api_key=os.environ["API_KEY"]
)
OPTIONS = {"model": "hermes-agent", "background": True}

with client.responses.create(input="tool", stream=True, **OPTIONS) as stream:
    first = next(stream)
rest = list(
    client.responses.retrieve(
        first.response.id, stream=True, starting_after=first.sequence_number
    )
)
assert [event.sequence_number for event in rest] == list(range(1, len(rest) + 1))
for event in rest:
    type(event).model_validate(event.to_dict())
assert client.responses.retrieve(first.response.id).output_text == "PONG"

with client.responses.stream(response_id=first.response.id, starting_after=3) as again:
    assert again.get_final_response().output_text == "PONG"

hanging = client.responses.create(input="hang", **OPTIONS)
assert hanging.status in ("queued", "in_progress")
cancelled = client.responses.cancel(hanging.id)
type(cancelled).model_validate(cancelled.to_dict())
assert cancelled.status == "cancelled"
print("passed")
