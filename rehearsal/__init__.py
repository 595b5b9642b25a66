"""Builds the shipped recipes on stand-ins for the vendors' images. Run it with `make rehearse`."""
