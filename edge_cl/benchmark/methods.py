"""From a run's configuration to the recipe that it names."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

from edge_cl.benchmark import plugins
from edge_cl.benchmark.config import RunConfig
from edge_cl.benchmark.own_methods import OwnMethod, ScratchRecipe
from edge_cl.catalogue import METHODS, methods_that
from edge_cl.errors import EdgeCLError
from edge_cl.published import recipes
from edge_cl.settings import Options, check_choice

OWN = {name: OwnMethod(name) for name in methods_that(lambda method: method.has_statistics)}
RECIPES: dict[str, Any] = recipes.METHODS | OWN | {"scratch": ScratchRecipe()}


def recipe_for(config: RunConfig) -> Any:
    recipe = _base(config)
    try:
        if config.retrieval and not isinstance(recipe, OwnMethod):
            recipe = recipes.with_retrieval(
                recipe, _named(config.retrieval, "retrieval", recipes.RETRIEVALS, config)
            )
        recipe = recipes.with_tricks(recipe, config.tricks)
        for path, value in config.settings.items():
            recipe = with_setting(recipe, path, value)
    except EdgeCLError as error:
        raise EdgeCLError(f"For {config.method}: {str(error).rstrip('.')}.") from error
    return recipe


def with_setting(recipe: Any, path: str, value: Any) -> Any:
    """`path` is a field's name, or a part's and one of its own, as in `retrieve.pool`."""
    name, _, inner = path.partition(".")
    check_choice(
        "setting", name, tuple(f.name for f in fields(recipe)) if is_dataclass(recipe) else ()
    )
    present = getattr(recipe, name)
    if inner:
        value = with_setting(present, inner, value)
    elif present is not None and not (
        type(value) is type(present) or (type(present), type(value)) == (float, int)
    ):
        raise EdgeCLError(f"{name} cannot be {value!r}; it is now {describe(present)!r}")
    return replace(recipe, **{name: value})


def describe(part: Any) -> Any:
    """Every setting of a recipe, as JSON."""
    if is_dataclass(part):
        return {"kind": type(part).__name__} | {
            f.name: describe(getattr(part, f.name)) for f in fields(part)
        }
    return (
        part
        if isinstance(part, int | float | str | None)
        else getattr(part, "__name__", type(part).__name__)
    )


def uses_buffer(recipe: Any) -> bool:
    return (
        METHODS[recipe.method].trains
        if isinstance(recipe, OwnMethod)
        else getattr(recipe, "remembers", True)
    )


def _base(config: RunConfig) -> Any:
    recipe = _named(config.method, "method", RECIPES, config)
    if isinstance(recipe, OwnMethod):
        Options(method=config.method, retrieval=config.retrieval, backbone=config.backbone)
        return replace(recipe, retrieval=config.retrieval)
    if recipe is recipes.METHODS["batch-replay"]:
        return recipes.BATCH_REPLAY_BY_SCENARIO.get(config.scenario, recipe)
    return recipe


def _named(name: str, kind: str, known: dict[str, Any], config: RunConfig) -> Any:
    if plugins.is_plugin(name):
        return plugins.load(name, config.plugins)
    check_choice(kind, name, (*known, "FILE.py:NAME"))
    return known[name]
