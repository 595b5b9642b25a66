"""Starts a NIXL agent on the UCX back end. A crash at interpreter exit fails the check too."""

from nixl._api import nixl_agent, nixl_agent_config

agent = nixl_agent("smoke", nixl_agent_config(backends=["UCX"]))
if "UCX" not in agent.backends:
    raise SystemExit(f"no UCX back end; the plugins are {agent.get_plugin_list()}")
