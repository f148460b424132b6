"""The settings that keep the client from running our hooks."""

from retain.agents.claude import layers
from retain.agents.claude.layers import Layer

_ALL_OFF = "disableAllHooks"
_MANAGED_ONLY = "allowManagedHooksOnly"  # it counts in managed settings alone


def obstacles(in_force: list[Layer]) -> list[str]:
    found = []
    managed = [layer for layer in in_force if layer.is_managed]
    for key, among in ((_MANAGED_ONLY, managed), (_ALL_OFF, in_force)):
        layer = layers.winner(among, key)
        if layer and layer.values[key]:
            advice = "Only its administrator can change that." if layer.is_managed else "Take it out."
            found.append(f"{key} is set in {layer.file}, so no hook of yours runs. {advice}")
    return found
