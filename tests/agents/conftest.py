from tests.support.engines import rig  # noqa: F401
