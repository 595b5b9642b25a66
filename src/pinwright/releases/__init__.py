"""Where newer releases are looked up: a Python index, git remotes and image registries."""
