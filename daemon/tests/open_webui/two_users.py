"""Uses Open WebUI as an admin and as a user. Arguments: its URL, a directory for screenshots."""

import sys
import time
from pathlib import Path

import httpx
from playwright.sync_api import Browser, Page, expect, sync_playwright

URL, SCREENSHOTS = sys.argv[1], Path(sys.argv[2])
PASSWORD = "made-up-password"
PATIENCE_SECONDS = 600


def add_users() -> None:
    api = httpx.Client(base_url=URL, timeout=PATIENCE_SECONDS)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            api.get("/health").raise_for_status()
            break
        except httpx.ConnectError:
            assert time.monotonic() < deadline, "Open WebUI did not start"
            time.sleep(1)

    def account(name: str) -> dict[str, str]:
        return {"name": name, "email": f"{name}@example.com", "password": PASSWORD}

    admin = api.post("/api/v1/auths/signup", json=account("admin")).raise_for_status()
    api.headers["Authorization"] = f"Bearer {admin.json()['token']}"
    api.post(
        "/api/v1/auths/add", json=account("member") | {"role": "user"}
    ).raise_for_status()
    settings = {"ui": {"showChangelog": False}}
    api.post("/api/v1/users/user/settings/update", json=settings).raise_for_status()


def sign_in(browser: Browser, name: str) -> Page:
    page = browser.new_context(viewport={"width": 1000, "height": 1100}).new_page()
    page.set_default_timeout(PATIENCE_SECONDS * 1000 / 4)
    page.goto(f"{URL}/auth")
    page.locator("input[type=email]").fill(f"{name}@example.com")
    page.locator("input[type=password]").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_text("hermes-agent").first).to_be_visible()
    return page


def say(page: Page, text: str, *shown: str) -> None:
    page.locator("#chat-input").fill(text)
    page.locator("#send-message-button").click()
    for part in shown:
        expect(page.get_by_text(part).last).to_be_visible()
    # The suggestion comes from a task, which starts when the answer is complete.
    expect(page.get_by_text("And then?")).to_be_visible()


def chat(admin: Page, member: Page) -> None:
    say(admin, "Write a note", "terminal: echo high-water", "The output is (note.txt)")
    expect(admin).to_have_title("Tide tables / Open WebUI")
    say(admin, "Make a marker", "This needs your approval", "Needs approval: dd if=")
    expect(admin.get_by_text("hermesd-approval")).to_have_count(0)
    admin.screenshot(path=SCREENSHOTS / "question.png")
    say(admin, "approve", "The output is (marker, note.txt)")
    say(admin, "Thanks", "re: Thanks")

    say(member, "List my files", "The output is ()")
    say(member, "Make a marker", "That was refused.")
    expect(member.get_by_text("This needs your approval")).to_have_count(0)


def main() -> None:
    add_users()
    expect.set_options(timeout=PATIENCE_SECONDS * 1000 / 4)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
        pages = {name: sign_in(browser, name) for name in ["admin", "member"]}
        try:
            chat(pages["admin"], pages["member"])
        finally:
            for name, page in pages.items():
                page.screenshot(path=SCREENSHOTS / f"{name}.png")


main()
