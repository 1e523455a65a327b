import pytest


@pytest.fixture
def begin(live_server, new_page):
    """Opens the study in a fresh browser profile, and agrees to take part."""

    def start(query="", before=lambda page: None, **options):
        page = new_page(**options)
        before(page)
        page.goto(f"{live_server.url}/s/trial/{query}")
        page.locator("button.primary").click()
        return page

    return start
