"""With this folder on PYTHONPATH, every Python process finds the stand-in in pylink's place."""

import json
import os
import traceback

try:
    from tests.eyelink import stand_in

    stand_in.install(stand_in.Host(**json.loads(os.environ["STAND_IN"])))
except BaseException:  # Python would go on, with the real class.
    traceback.print_exc()
    os._exit(70)
