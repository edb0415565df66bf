from tests.workflows.conftest import blank_maps  # noqa: F401
