"""The dashboard's tests again, on Kafka, with connections going to two API replicas in turn.

Those that only draw, or that run a service of their own, are left out.
"""

import selectors
import socket
import socketserver
import threading
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle
from urllib.parse import urlsplit

import pytest

from scripts.local_service import http_role
from tests.stream.dashboard.test_files import (  # noqa: F401
    test_a_dropped_file_becomes_a_project,
    test_an_export_is_exact_and_a_backup_is_restored,
    test_every_bad_row_is_listed_and_a_mended_file_is_asked_for_again,
)
from tests.stream.dashboard.test_gold import (  # noqa: F401
    test_gold_is_set_and_withdrawn,
    test_items_are_reviewed_from_the_keyboard,
)
from tests.stream.dashboard.test_pages import (  # noqa: F401
    test_a_change_moves_neither_the_scroll_nor_the_row_under_the_pointer,
    test_a_double_click_lifts_one_ban,
    test_a_posted_annotation_appears_without_a_reload,
    test_an_annotator_is_banned_and_let_back,
    test_back_returns_to_the_page_and_the_search,
)
from tests.stream.dashboard.test_screens import (  # noqa: F401
    test_decisions_and_corrections_arrive_live,
)
from tests.stream.dashboard.test_settings import (  # noqa: F401
    test_a_name_is_checked_and_a_project_is_created,
    test_all_settings_are_shown_and_kept_and_a_conflict_is_noticed,
)

pytestmark = pytest.mark.system


@contextmanager
def load_balancer(urls):
    ports = cycle([urlsplit(url).port for url in urls])

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                socket.create_connection(("127.0.0.1", next(ports))) as replica,
                selectors.DefaultSelector() as selector,
            ):
                for source, target in ((self.request, replica), (replica, self.request)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    selector.register(source, selectors.EVENT_READ, target)
                while data := (ready := selector.select()[0][0]).fileobj.recv(2**16):
                    ready.data.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@pytest.fixture(scope="module")
def url(kafka, redis_url, tmp_path_factory):
    folder, where = tmp_path_factory.mktemp("replicas"), ("--kafka", kafka, "--redis", redis_url)
    with ExitStack() as stack:
        roles = (http_role(folder / it, it, *where, "--partitions", 2) for it in ("serve", "api"))
        yield stack.enter_context(load_balancer([stack.enter_context(it)[1] for it in roles]))
    assert not any("Traceback" in log.read_text() for log in folder.iterdir())
