"""The `cached_property` that takes no lock."""

from ptc_lab.wire.caching import cached_property


class Basket:
    @cached_property
    def items(self):
        """What is in it."""
        return []


def test_each_object_computes_its_value_once():
    basket = Basket()
    assert basket.items is basket.items
    assert basket.items is not Basket().items


def test_the_class_shows_the_docstring():
    assert Basket.items.__doc__ == "What is in it."
