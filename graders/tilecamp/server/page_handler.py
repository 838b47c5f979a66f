"""What the server's pages share: their language, and their frame.

A page is in the course's language, or in the browser's if the course has both.
"""

import re

from tilecamp.messages import LANGUAGE_NAMES, Language
from tilecamp.server.handlers import Handler
from tilecamp.show.pages import render

LANGUAGE_COOKIE = "tilecamp-language"


class PageHandler(Handler):
    page = True

    def language(self) -> Language:
        """The reader's own choice, then the course's if it has one, and then the browser's."""
        if (chosen := self.get_query_argument("language", "")) in LANGUAGE_NAMES:
            self.set_cookie(LANGUAGE_COOKIE, chosen, expires_days=365, **self.settings["xsrf_cookie_kwargs"])
        browser = re.findall(r"[a-z]{2,}", self.request.headers.get("Accept-Language", "").lower())
        wishes = (chosen, self.get_cookie(LANGUAGE_COOKIE), self.context.course.settings.language, *browser)
        return next((each for wish in wishes for each in LANGUAGE_NAMES if each == wish), "en")

    def show(self, template: str, refresh: int = 0, **values: object) -> None:
        """With `refresh`, the browser loads the page again after that many seconds."""
        language = self.language()
        self.reply_page(
            render(
                f"server/{template}.html",
                languages=[language],
                other_languages={each: name for each, name in LANGUAGE_NAMES.items() if each != language},
                base=self.base,
                user=None if self.access == "public" else self.user,
                xsrf=self.xsrf_token.decode(),
                refresh=refresh,
                dated=True,
                **values,
            )
        )
