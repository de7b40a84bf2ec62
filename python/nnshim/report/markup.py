"""HTML and SVG as trees, so that no name from a model is ever pasted into markup."""

from __future__ import annotations

from importlib import resources
from xml.etree.ElementTree import Element


def tag(name: str, /, *children: Element | str, **attributes: object) -> Element:
    """`class_` stands for "class", and `data_index` for "data-index"."""
    element = Element(name, {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()})
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def asset(name: str) -> str:
    return resources.files("nnshim.report").joinpath(name).read_text("utf-8")
