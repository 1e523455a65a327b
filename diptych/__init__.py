"""Drive Diptych from Python: `diptych.connect()` for this machine's home, or `diptych.connect(url, token)`.

The client has no rules of its own. It sends requests to the HTTP API, which docs/api.md describes.
"""

from diptych.connection import Error
from diptych.display import Results
from diptych.site import Site, connect
from diptych.study import Study

__all__ = ["Error", "Results", "Site", "Study", "connect"]
