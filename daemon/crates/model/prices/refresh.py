"""Rewrites prices.tsv and LICENSE beside this file from the genai-prices package.

pip install --upgrade genai-prices && python3 refresh.py
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

PACKAGE = "genai-prices"
# OpenRouter is left out, since it reports the cost of each call.
HOSTS = {
    "anthropic": "api.anthropic.com",
    "arcee": "api.arcee.ai",
    "deepseek": "api.deepseek.com",
    "fireworks": "api.fireworks.ai",
    "google": "generativelanguage.googleapis.com",
    "groq": "api.groq.com",
    "minimax": "api.minimax.io",
    "mistral": "api.mistral.ai",
    "moonshotai": "api.moonshot.ai",
    "novita": "api.novita.ai",
    "openai": "api.openai.com",
    "x-ai": "api.x.ai",
    "zai": "api.z.ai",
}
NOT_FOR_CHAT = ("audio", "realtime", "transcribe", "tts", "image", "embed", "davinci")
PRICES = ["input", "output", "cache_read", "cache_write", "cache_write_1h"]


def literals(clause: Any) -> Iterator[str]:
    """The names that a rule for matching a model spells out."""
    for inner in getattr(clause, "or_", []):
        yield from literals(inner)
    for kind in ("equals", "starts_with", "contains"):
        if name := getattr(clause, kind, None):
            yield name.lower()


def names(provider: Any, model: Any) -> list[str]:
    """The whole names by which the package would find this model and no other."""
    found = {model.id.lower(), *literals(model.match)}
    found |= (
        {f"accounts/fireworks/models/{model.id}"}
        if provider.id == "fireworks"
        else set()
    )
    whole = (name for name in found if name[-1].isalnum() and " " not in name)
    return sorted(name for name in whole if provider.find_model(name) is model)


def rate(price: Any, tokens: int) -> Decimal | None:
    """One price for a prompt of this many tokens. A tier applies above its start."""
    if price is None or isinstance(price, Decimal):
        return price
    rates: list[Decimal] = [
        price.base,
        *(t.price for t in price.tiers if tokens > t.start),
    ]
    return rates[-1]


def rows(model: Any, context: dict[str, str]) -> Iterator[list[str]]:
    """A row for each length of prompt. A price that varies through the day is its highest."""
    midnight = datetime.now(UTC).replace(hour=0, minute=0)
    day = [
        model.get_prices(midnight + timedelta(hours=hour), context)
        for hour in range(24)
    ]
    columns = [
        [getattr(prices, f"{name}_mtok", None) for prices in day] for name in PRICES
    ]
    tiers = [
        tier for column in columns for it in column for tier in getattr(it, "tiers", [])
    ]
    for start in sorted({0, *(tier.start + 1 for tier in tiers)}):
        rates = [[rate(price, start) for price in column] for column in columns]
        highest = [
            max((it for it in column if it is not None), default=None)
            for column in rates
        ]
        # A model with no price for text, in or out, is not one to chat with or is free for now.
        if highest[0] and highest[1]:
            yield [
                str(start),
                *("-" if it is None else f"{it.normalize():f}" for it in highest),
            ]


def lines(provider: Any) -> Iterator[str]:
    for model in provider.models:
        # Google serves Claude from Vertex AI only.
        is_elsewhere = provider.id == "google" and "claude" in model.id
        if is_elsewhere or any(word in model.id for word in NOT_FOR_CHAT):
            continue
        contexts = {"standard": {"service_tier": "default"}}
        for variant in model.price_variants or []:
            tier = variant.when.get("service_tier") or variant.when.get("speed")
            if tier and tier != "default":
                contexts[tier] = variant.when
        if known_as := " ".join(names(provider, model)):
            for tier, context in contexts.items():
                for row in rows(model, context):
                    yield "\t".join([HOSTS[provider.id], known_as, tier, *row])


def main() -> None:
    here, package = Path(__file__).parent, metadata.distribution(PACKAGE)
    providers = {it.id: it for it in import_module("genai_prices.data").providers}
    table = [
        f"# Dollars a million tokens, from {PACKAGE} {package.version}. See LICENSE and refresh.py.",
        "# " + "\t".join(["host", "names", "tier", "from_tokens", *PRICES]),
        *(line for name in HOSTS for line in lines(providers[name])),
    ]
    (here / "prices.tsv").write_text("\n".join(table) + "\n")
    licence = package.read_text("licenses/LICENSE")
    if licence is None:
        raise SystemExit(f"{PACKAGE} has no licence file; check its terms")
    credit = (
        f"The model prices in hermesd come from https://github.com/pydantic/{PACKAGE}."
    )
    (here / "LICENSE").write_text(f"{credit}\n\n{licence}")


if __name__ == "__main__":
    main()
