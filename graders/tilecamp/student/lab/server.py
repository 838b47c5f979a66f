"""The Jupyter server extension that gives the start page to extensions/tilecamp-start."""

from functools import partial
from pathlib import Path
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from jupyter_server.utils import url_path_join
from tornado import web

from tilecamp.classroom.updating import newer_files
from tilecamp.messages import preferred_language, say
from tilecamp.records.errors import UserError
from tilecamp.student.course_folder import read_course_folder
from tilecamp.student.lab.page import start_page
from tilecamp.student.preferences import set_language
from tilecamp.student.received import RecentlyReceived
from tilecamp.student.status import course_status

NEED_AN_EXCHANGE = ("@jupyter/nbgrader:assignment-list", "@jupyter/nbgrader:menu")


class StartPage(APIHandler):
    auth_resource = "contents"
    received = RecentlyReceived()

    @web.authenticated
    @authorized
    def get(self) -> None:
        root, language = Path(self.contents_manager.root_dir), preferred_language()
        page = start_page(course_status(root, language, self.received.get(root, language)), newer_files(root))
        self.finish({"title": say("lab_start", language), "language": language, "html": page})

    @web.authenticated
    @authorized
    def put(self) -> None:
        try:
            set_language(self.get_query_argument("language"))
        except (UserError, OSError) as error:
            raise web.HTTPError(400, "%s", error) from None
        self.finish({})


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    server.web_app.add_handlers(".*$", [(url_path_join(server.base_url, "tilecamp/start"), StartPage)])
    settings = server.web_app.settings
    settings["page_config_hook"] = partial(_page_config, settings.get("page_config_hook"))


def _page_config(hubs_hook: Any, handler: Any, config: dict[str, Any]) -> dict[str, Any]:
    """Without an exchange, the Assignment List only shows errors, and the rest of its menu is for staff."""
    config = hubs_hook(handler, config) if hubs_hook else config
    if read_course_folder(Path(handler.contents_manager.root_dir)).supply == "exchange":
        return config
    return config | {"disabledExtensions": [*config.get("disabledExtensions", ()), *NEED_AN_EXCHANGE]}
