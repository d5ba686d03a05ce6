"""What a helper inherits from the mission that it serves."""

from msgspec.structs import replace

from gca.core.schema.mission import Mission, Verdict
from gca.core.schema.records import StartHelper, VaultLoaded
from gca.core.schema.setup import Setup


def helper_setup(setup: Setup, seat: StartHelper) -> Setup:
    model = setup.delegate if seat.role == "delegate" and setup.delegate else setup.primary
    lifespan = min(setup.lifespan, model.window or setup.lifespan)
    return replace(setup, primary=model, settings=replace(setup.settings, shadow=False, lifespan=lifespan))


def helper_mission(mission: Mission) -> Mission:
    fresh = Mission(mission.objective, mission.generation, answered=True, verdict=Verdict())
    return replace(fresh, density=mission.density, window=mission.window)


def helper_knowledge(gathered: VaultLoaded, seat: StartHelper) -> VaultLoaded:
    """A reviewer is cold: it gets nothing that an agent wrote."""
    if seat.role == "review":
        return VaultLoaded(rules=gathered.rules)
    return replace(gathered, overflow=False, checkpoint=None)
