import pkgutil

from eco_eval import api


def test_no_module_can_hide_a_public_function():
    assert not {module.name for module in pkgutil.iter_modules(api.__path__)} & set(api.__all__)
    assert all(callable(getattr(api, name)) for name in api.__all__)
