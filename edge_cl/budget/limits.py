"""The budget in force: the stored one, a profile, explicit flags, and what the machine has."""

from dataclasses import replace

from edge_cl.budget.profiles import Profile, load_profile
from edge_cl.errors import EdgeCLError
from edge_cl.settings import Budget, Options
from edge_cl.system.machine import Machine


def memory_on(machine: Machine, budget: Budget) -> int | None:
    return min(filter(None, (budget.memory, machine.memory)), default=None)


def threads_on(machine: Machine, budget: Budget) -> int:
    return min(budget.threads or machine.cores, machine.cores)


def resolve(options: Options, stored: Budget | None, machine: Machine) -> tuple[Options, Budget]:
    """Return the options with the profile's features filled in, and the budget."""
    profile = _profile(options, stored, machine)
    budget = stored or Budget()
    if profile:
        given = profile.options
        budget = Budget(
            profile.name,
            given.memory,
            given.rate,
            profile.threads,
            given.buffer or budget.buffer,
            budget.replay,
        )
        if stored is None and not (options.traits.holds_pictures or options.traits.inspects):
            unset = [
                name
                for name in ("method", "backbone", "image_size", "depth")
                if getattr(options, name) is None
            ]
            if options.backbone and "depth" in unset:
                unset.remove("depth")  # A depth suits one backbone.
            if options.retrieval or options.buffer or options.replay:
                unset = [name for name in unset if name != "method"]
            options = replace(options, **{name: getattr(given, name) for name in unset})
    return options, replace(
        budget,
        memory=options.memory or budget.memory,
        rate=options.rate or budget.rate,
        buffer=options.buffer or budget.buffer,
        replay=options.replay or budget.replay,
    )


def _profile(options: Options, stored: Budget | None, machine: Machine) -> Profile | None:
    if options.profile:
        profile = load_profile(options.profile)
        if profile.export_only:
            raise EdgeCLError(
                f"{profile.name} only runs exported models. Learn on another machine, then run: "
                f"edge-cl export MODEL OUT.onnx --profile {options.profile}"
            )
        return profile
    if stored is None and machine.board and not (options.memory or options.rate):
        detected = load_profile(machine.board)
        return None if detected.export_only else detected
    return None
